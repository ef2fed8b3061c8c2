"""Compiling and emulating with TIDL."""

from __future__ import annotations

from typing import Any, TypedDict

from ...contracts import Contract, Inferred, Nothing, Signed


class Tidl(TypedDict):
    soc: str | None
    tools: str | None
    """The hash of their content."""
    settings: dict[str, Any]


class TidlCompilation(Signed, Tidl):
    pass


TIDL_COMPILE = Contract("targets.tidl.session:compile", TidlCompilation, Nothing, "makes a model")
TIDL_RUN = Contract("targets.tidl.session", Tidl, Inferred)
