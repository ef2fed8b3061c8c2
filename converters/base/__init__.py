"""Holds the small readers and constants that every worker, and the host, may use."""
