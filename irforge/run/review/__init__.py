"""`irforge diff`: the two sides, what differs between them, and which of that is a regression."""
