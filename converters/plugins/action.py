"""Performs a plug-in's `run(options)`."""

from __future__ import annotations

from typing import Any

from ..contracts import PLUGIN
from ..runtime import loading
from . import earlier


@PLUGIN.serve
def run(options: dict[str, Any]) -> dict[str, Any]:
    earlier.install()
    try:
        return loading.load("in/plugin.py").run(options) or {}
    except earlier.Failure as failure:
        raise failure.said() from failure
