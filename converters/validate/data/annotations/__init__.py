"""Reads what is true of each sample from the files that data sets and labelling tools come with."""
