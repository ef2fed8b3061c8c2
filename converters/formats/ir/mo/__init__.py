"""Runs Model Optimizer 2024.4, and makes it fast."""
