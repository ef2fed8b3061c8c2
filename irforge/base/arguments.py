"""What the commands share for reading their arguments and printing names."""

import argparse
import sys
from typing import NoReturn

from irforge.base.errors import ConfigError


def printable(name: str) -> str:
    """Return a name from a file, with nothing in it that a terminal would obey."""
    return name if name.isprintable() else ascii(name)


class Parser(argparse.ArgumentParser):
    """A parser that ends a wrong command line with status 3, like a wrong manifest."""

    def __init__(self, name: str, description: str | None) -> None:
        super().__init__(
            f"irforge {name}", description=description, formatter_class=argparse.RawDescriptionHelpFormatter
        )

    def warn(self, message: str) -> None:
        print(message, file=sys.stderr)

    def error(self, message: str) -> NoReturn:
        raise ConfigError(f"{message}\n{self.format_usage().strip()}")
