"""Chooses the samples, annotations and labels that a model is run on."""
