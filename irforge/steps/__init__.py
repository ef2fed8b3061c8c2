"""What each task does, written as calls of actions."""
