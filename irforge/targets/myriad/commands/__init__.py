"""`irforge inspect` and `irforge run`, which take a blob and need no manifest."""
