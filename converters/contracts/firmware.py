"""Blobs that the firmware would refuse."""
