"""A MYRIAD blob on its own, outside any build."""
