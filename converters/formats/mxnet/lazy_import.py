"""Imports MXNet 1.9 without writing and compiling a function for each of its 3,000 operations.

This saves a quarter of the CPU time of a small model's cold build.
"""

import functools
import importlib
from typing import Any, Callable

from ...runtime import packages


def _on_first_call(make: Callable[..., Any]) -> Callable[..., Any]:
    def placeholder(handle: Any, operation: str, name: str) -> Any:
        made = functools.cache(lambda: make(handle, operation, name))

        def function(*arguments: Any, **named: Any) -> Any:
            return made()(*arguments, **named)

        function.__name__, function.__doc__ = name, ""
        return function

    return placeholder


def _registering_lazily(register: Callable[..., None]) -> Callable[..., None]:
    def lazily(*arguments: Any, **named: Any) -> None:
        *places, make = *arguments, *named.values()
        register(*places, _on_first_call(make))

    return lazily


def load() -> Any:
    if packages.defer("mxnet", "1.9."):
        importlib.import_module("mxnet.libinfo")  # mxnet.base asks the package for it.
        base = importlib.import_module("mxnet.base")
        for name in ("_init_op_module", "_init_np_op_module"):
            setattr(base, name, _registering_lazily(getattr(base, name)))
        packages.complete("mxnet")
    return importlib.import_module("mxnet")
