"""Imports a part of a vendor's package, without the `__init__.py` that would import all of it.

Use this only where it saves at least a tenth of a cold build.
"""

import glob
import importlib.util
import os
import sys
from typing import Any


def defer(name: str, version: str = "") -> bool:
    """Let a package's modules import alone, until the first use of one of its own names `complete`s it.

    Do nothing and return False if it is imported or missing, or if its version does not start with `version`.
    """
    spec = None if name in sys.modules else importlib.util.find_spec(name)
    if not spec or not spec.origin:
        return False
    if not glob.glob(f"{glob.escape(os.path.dirname(spec.origin))}*-{version}*.dist-info"):
        return False

    def on_first_use(attribute: str) -> Any:
        complete(name)
        return getattr(sys.modules[name], attribute)

    package = sys.modules[name] = importlib.util.module_from_spec(spec)
    vars(package).update(__getattr__=on_first_use, _deferred=spec.loader)
    return True


def complete(name: str) -> None:
    package = importlib.import_module(name)
    if loader := vars(package).pop("_deferred", None):
        del vars(package)["__getattr__"]
        loader.exec_module(package)
