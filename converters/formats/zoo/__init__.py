"""Builds the models of the Open Model Zoo from their code."""
