"""Choosing the gains of a blob's accelerator layers."""
