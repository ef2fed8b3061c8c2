"""Runs the scripts that other packages ship."""
