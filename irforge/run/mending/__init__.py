"""Finds changes to a model's entry that make it pass, by building it with them."""
