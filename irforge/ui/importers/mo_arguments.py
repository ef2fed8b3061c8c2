"""Carries Model Optimizer options over from another tool's configuration."""

from collections.abc import Callable
from typing import Any

from irforge.spec.manifest import mo_options
from irforge.spec.manifest.problems import Problems
from irforge.ui.importers.editor import Draft

_PRECISION_OPTIONS = ("data_type", "compress_to_fp16")


def carry(draft: Draft, options: dict[str, Any], framework: str, locate: Callable[[str, Any], Any]) -> None:
    """Add options to a draft. A flag has True, and `locate` turns an option's file into the manifest's, or None."""
    for spelling, value in options.items():
        name, problems = mo_options.canonical_name(str(spelling)), Problems()
        if name not in _PRECISION_OPTIONS:
            mo_options.normalise({name: value}, framework, [], problems)
        if problems:
            draft.left_out(name, problems[0].message)
        elif name in mo_options.WITHOUT_EFFECT:
            continue
        elif name in mo_options.FILE_OPTIONS and (value := locate(name, value)) is None:
            draft.left_out(name, "its file cannot be had")
        elif value is True:
            draft.table.setdefault("mo_flags", []).append(name)
        else:
            draft.table.setdefault("mo_params", {})[name] = value
