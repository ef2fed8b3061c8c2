"""Validates with Accuracy Checker, for which irforge is the launcher."""
