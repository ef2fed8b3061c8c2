"""Reads, outlines and runs Kaldi models."""
