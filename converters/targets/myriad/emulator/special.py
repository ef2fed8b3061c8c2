"""Gathers the kernels of detection networks, volumes and text decoders."""

from . import boxes, decoders, regions, volumes

_REGISTER_KERNELS = (boxes, decoders, regions, volumes)
