"""Reads, outlines and runs ONNX models."""
