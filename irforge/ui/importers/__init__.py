"""Turns model files and other tools' configurations into manifest entries."""
