"""The limit of IEEE half precision."""

HALF_MAX = 65504.0
