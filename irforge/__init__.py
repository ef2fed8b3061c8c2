"""A build system for neural-network models. docs/python.md describes this API."""

import importlib
from typing import TYPE_CHECKING, Any

from irforge.base.version import __version__ as __version__

__all__ = [
    "Blob",
    "BlobError",
    "BuildFailed",
    "BuildResult",
    "ConfigError",
    "IrforgeError",
    "TaskResult",
    "build",
    "build_model",
]

if TYPE_CHECKING:
    from irforge.api import BuildFailed, BuildResult, ConfigError, IrforgeError, TaskResult, build, build_model
    from irforge.base.errors import BlobError
    from irforge.targets.myriad.blob.api import Blob


def __getattr__(name: str) -> Any:
    """Late, so that the command line does not pay for it."""
    if name not in __all__:
        raise AttributeError(f"module 'irforge' has no attribute {name!r}")
    module = {"Blob": "targets.myriad.blob.api", "BlobError": "base.errors"}.get(name, "api")
    return getattr(importlib.import_module(f"irforge.{module}"), name)
