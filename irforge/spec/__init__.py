"""What the user asked for, as typed data: the manifest, the variables and the selection."""
