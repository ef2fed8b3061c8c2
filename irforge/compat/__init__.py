"""Keeps the module names of irforge 0.1 importable, for the programs and plug-ins that were written against it."""

import importlib
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

MOVED = {
    **{name: f"base.{name}" for name in ("errors", "files", "once", "redact")},
    **{name: f"engine.{name}" for name in ("hosts", "store", "toolchains")},
    **{name: f"spec.{name}" for name in ("manifest", "selection", "settings")},
    **{name: f"rules.{name}" for name in ("frameworks", "sources", "targets")},
    **{name: f"run.{name}" for name in ("outcome", "places", "planning", "probes", "stamp")},
    **{name: f"ui.{name}" for name in ("cli", "commands", "importers", "reports")},
    **{f"sources.{name}": f"run.downloads.{name}" for name in ("archives", "download")},
    "sources.protobuf": "converters.formats.protobuf",
    "adapters": "spec.manifest.adapters",
    "context": "run.build",
    "lockfile": "run.lockfile",
    "plugins": "base.entry_points",
    "steps": "rules",
    "steps.job": "rules.targets.earlier",
}
"""A package's modules have moved with it."""

_RESHAPED = ("targets", "steps", "frameworks", "sources", "manifest", "selection")
"""These are not the modules that they were, so `views.py` makes them look it."""


def moved(name: str) -> str | None:
    package, dot, rest = name.partition(".")
    return MOVED.get(name) or (MOVED[package] + dot + rest if package in MOVED else None)


class _Finder:
    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if not name.startswith("irforge.") or not (new := moved(name.removeprefix("irforge."))):
            return None
        from importlib.util import find_spec

        return ModuleSpec(name, self) if find_spec(f"irforge.{new}") else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        old = module.__name__.removeprefix("irforge.")
        real = importlib.import_module(f"irforge.{moved(old)}")
        if old.partition(".")[0] in _RESHAPED:
            importlib.import_module("irforge.compat.views").fill(module, real)
        else:
            sys.modules[module.__name__] = real


def install() -> None:
    sys.meta_path.insert(0, _Finder())
