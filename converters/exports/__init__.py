"""Loads a source in its own framework, cuts it, and writes it in a form that OpenVINO reads."""
