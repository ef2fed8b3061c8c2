"""Writing and running a .ort file."""

from __future__ import annotations

from typing import TypedDict

from ...contracts import Contract, Inferred, Reference, SourceNames


class Provider(TypedDict):
    provider: str
    provider_options: dict[str, str]


class OrtCompilation(Reference, Provider):
    pass


class OrtRun(Provider):
    names: SourceNames


ORT_COMPILE = Contract("targets.ort.session:compile", OrtCompilation, SourceNames)
ORT_RUN = Contract("targets.ort.session", OrtRun, Inferred)
