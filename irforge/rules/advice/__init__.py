"""Finds `mo_params` that get a model past a failure, by building it with them."""
