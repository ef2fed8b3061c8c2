"""Runs code that other packages ship."""
