"""Conversion with today's OpenVINO, and what it shares with Model Optimizer's."""
