"""Validation data: read, preprocessed and streamed."""
