"""Runs the stages as doit tasks, and records what they did."""
