"""Prepares samples, and measures how far an artifact's outputs are from the reference's."""
