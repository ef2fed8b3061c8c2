"""Derives the records of models.lock, and checks them."""
