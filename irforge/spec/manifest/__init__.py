"""Reads and checks models.toml."""
