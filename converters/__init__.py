"""Code that runs inside a toolchain's interpreter: Python 3.9 syntax, and no import from irforge.

An action is a function that serves a contract of its folder. It starts in a scratch folder, reads `in/` and writes
`out/`. Its key covers every module that it reaches through relative imports, so import siblings by name only.
"""
