"""What other packages add through entry points."""

import functools
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from irforge.base.errors import TaskError

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint


@functools.cache
def named(group: str) -> dict[str, "EntryPoint"]:
    import importlib.metadata

    return {point.name: point for point in importlib.metadata.entry_points(group=f"irforge.{group}")}


def source_file(module: str) -> str:
    """Return the path of a module's source. It is not imported, as it may need packages that only a toolchain has."""
    import importlib.util

    spec = importlib.util.find_spec(module)
    if not spec or not spec.origin:
        raise TaskError(f"An entry point names the module {module}, which is not installed. Reinstall its package.")
    return spec.origin


def folders(module: str) -> list[Path]:
    """Return the folder of each package on the way to a module, without importing any."""
    import importlib.util

    package, *inner = module.split(".")
    spec = importlib.util.find_spec(package)
    roots = (spec and spec.submodule_search_locations) or ()
    return [Path(root, *inner[:depth]) for root in roots for depth in range(len(inner) + 1)]


def loaded_files(module: str) -> list[str]:
    """Return the source of each module of its package that this process has imported."""
    package = module.partition(".")[0]
    modules = (loaded for name, loaded in list(sys.modules.items()) if name.partition(".")[0] == package)
    return [path for loaded in modules if (path := getattr(loaded, "__file__", None))]
