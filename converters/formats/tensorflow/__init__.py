"""Reads, outlines and runs TensorFlow models."""
