"""Model Optimizer."""
