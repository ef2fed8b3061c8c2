"""Validation that Accuracy Checker does, with irforge as its launcher."""
