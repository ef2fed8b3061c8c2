"""Reads, outlines and runs TFLite models."""
