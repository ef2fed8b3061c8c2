"""Gathers the kernels of detection networks, volumes and text decoders."""
