"""The targets that come with irforge. Each folder gives its families as a plug-in does."""
