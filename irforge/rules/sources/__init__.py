"""Looks at users' model files on the host, with no toolchain."""
