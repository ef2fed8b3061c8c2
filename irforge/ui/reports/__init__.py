"""Renders the outcomes of a run."""
