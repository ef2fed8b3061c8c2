"""Compilers and runtimes, one module for each family of targets."""
