"""Runs Accuracy Checker's own code for all but the inference, which happens between `prepare` and `score`."""
