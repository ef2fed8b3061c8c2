"""Gets a model's files, from disk or from a URL, and tells what they are."""
