"""Locked environments that hold the vendors' tools."""
