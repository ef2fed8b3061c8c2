"""Runs an artifact, scores it, and passes a verdict."""
