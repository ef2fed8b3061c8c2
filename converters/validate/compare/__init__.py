"""Compares an output with the reference's as what it is. These measure; the host sets the limits."""
