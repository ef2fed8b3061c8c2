"""A build system for neural-network models. docs/python.md describes this API."""

import importlib
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"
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
    from irforge.blobs import Blob
    from irforge.errors import BlobError


def __getattr__(name: str) -> Any:
    """Late, so that the command line does not pay for it."""
    if name not in __all__:
        raise AttributeError(f"module 'irforge' has no attribute {name!r}")
    module = {"Blob": "blobs", "BlobError": "errors"}.get(name, "api")
    return getattr(importlib.import_module(f"irforge.{module}"), name)
