"""Writes and runs ONNX Runtime's own format."""
