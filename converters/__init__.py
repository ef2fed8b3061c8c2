"""Code that runs inside a toolchain's interpreter: Python 3.9 syntax, and no import from irforge.

An action is a module with `run(options) -> data`. It starts in a scratch folder, reads `in/` and writes `out/`.
Its cache key covers every module that it reaches through relative imports, so import siblings by name only.
"""
