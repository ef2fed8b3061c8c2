"""irforge's version, where the lowest layer can read it."""

__version__ = "0.1.0"
