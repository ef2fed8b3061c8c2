"""Reads, outlines and runs Caffe models."""
