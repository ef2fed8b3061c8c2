"""Results by key and files by content, on this machine and shared."""
