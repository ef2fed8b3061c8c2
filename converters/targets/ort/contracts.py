"""Writing and running a .ort file."""

from typing import TypedDict

from ...contracts import Contract, Inferred, Nothing


class Provider(TypedDict):
    provider: str
    provider_options: dict[str, str]


class OrtCompilation(Provider):
    outputs: list[str]


ORT_COMPILE = Contract("targets.ort.session:compile", OrtCompilation, Nothing)
ORT_RUN = Contract("targets.ort.session", Provider, Inferred)
