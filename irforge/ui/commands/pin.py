"""Resolves the requirements in a toolchain's .toml file, and writes its lock beside it. It is for plug-ins' authors.

A changed lock changes the key of every action that uses it, so users rebuild what that toolchain made.
"""

import subprocess
from pathlib import Path

from rattler.exceptions import SolverError

from irforge.base.arguments import Parser
from irforge.base.errors import ConfigError
from irforge.engine.toolchains import pinning, table
from irforge.spec.settings import Settings


def main(arguments: list[str], _: Settings) -> int:
    parser = Parser("pin", __doc__)
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE")
    parser.add_argument("--keep", action="store_true", help="keep every pin that still fits, and only add what is new")
    options = parser.parse_args(arguments)
    for path in options.files:
        spec = table.read(path)
        try:
            if spec.conda and not (options.keep and spec.lock(".json").exists()):
                pinning.pin_conda(spec)
            pinning.pin_wheels(spec, keep=options.keep)
        except SolverError as error:
            raise ConfigError(f"The conda packages of {path} cannot be resolved. Correct them.\n{error}") from None
        except subprocess.CalledProcessError:
            raise ConfigError(f"The wheels of {path} cannot be resolved, as uv says above. Correct them.") from None
        print(f"Wrote the lock of {path}.")
    return 0
