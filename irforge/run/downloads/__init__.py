"""Turns a URL into local files."""
