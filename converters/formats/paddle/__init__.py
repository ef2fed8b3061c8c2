"""Reads, outlines and runs Paddle models."""
