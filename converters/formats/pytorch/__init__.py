"""Reads, outlines and runs PyTorch models."""
