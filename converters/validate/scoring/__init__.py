"""Compares an artifact's outputs with the reference and with annotations."""
