"""Holds the limits of IEEE half precision."""

HALF_MAX = 65504.0
HALF_OVERFLOWS = 65520.0
"""From here on a value rounds to infinity."""
