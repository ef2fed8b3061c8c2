"""Reads and preprocesses validation data, and writes it as streams."""
