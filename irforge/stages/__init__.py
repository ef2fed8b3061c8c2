"""The stages of a build, and the rule for each."""
