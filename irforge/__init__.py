"""A build system for neural-network models. docs/python.md describes this API."""

from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"
__all__ = ["BuildFailed", "BuildResult", "ConfigError", "IrforgeError", "TaskResult", "build", "build_model"]

if TYPE_CHECKING:
    from irforge.api import BuildFailed, BuildResult, ConfigError, IrforgeError, TaskResult, build, build_model


def __getattr__(name: str) -> Any:
    """Late, so that the command line does not pay for it."""
    if name not in __all__:
        raise AttributeError(f"module 'irforge' has no attribute {name!r}")
    import irforge.api

    return getattr(irforge.api, name)
