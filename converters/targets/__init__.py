"""Compiles for each target, and runs its artifacts."""
