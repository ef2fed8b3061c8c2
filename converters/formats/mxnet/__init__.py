"""Reads, outlines and runs MXNet models."""
