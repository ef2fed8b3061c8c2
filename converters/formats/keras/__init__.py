"""Reads, outlines and runs Keras models."""
