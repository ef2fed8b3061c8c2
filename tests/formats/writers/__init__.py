"""Scripts that write small models, each in its own toolchain."""
