"""Compiling and emulating with TIDL."""

from __future__ import annotations

from typing import Any, TypedDict

from ...contracts import Contract, Inferred, Reference, SourceNames


class Tidl(TypedDict):
    soc: str | None
    tools: str | None
    """The hash of their content."""
    settings: dict[str, Any]


class TidlCompilation(Reference, Tidl):
    pass


class TidlRun(Tidl):
    names: SourceNames


TIDL_COMPILE = Contract("targets.tidl.session:compile", TidlCompilation, SourceNames, "makes a model")
TIDL_RUN = Contract("targets.tidl.session", TidlRun, Inferred)
