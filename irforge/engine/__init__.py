"""Turns an action into a result: from a store if possible, from a worker if not."""
