"""Performs a plug-in's `run(options)`."""

import json
from typing import Any

from ...contracts import PLUGIN, PluginFailed
from ...runtime import loading


@PLUGIN.serve
def run(options: dict[str, Any]) -> dict[str, Any]:
    data = loading.load("in/plugin.py").run(options) or {}
    try:
        json.dumps({**data}, allow_nan=False)
    except (TypeError, ValueError) as error:
        raise PluginFailed(f"run() must return a dict of JSON data: {error}") from error
    return data
