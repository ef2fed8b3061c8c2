"""Declares what an action takes and gives."""

from __future__ import annotations

from typing import Callable, Generic, Literal, TypedDict, TypeVar

from .failures import Told

_Request = TypeVar("_Request")
_Result = TypeVar("_Result")

Privacy = Literal["reads data", "makes a model", "never shared"]
"""What an action does with the user's samples. `irforge/engine/privacy.py` says what follows from each."""


class Contract(Generic[_Request, _Result]):
    """Names an action, with the types of its request and its result.

    `kind` is a module of `converters/`, and after a colon its function, if that is not `run`.
    """

    def __init__(
        self, kind: str, request: type[_Request], result: type[_Result], privacy: Privacy | None = None
    ) -> None:
        self.kind, self.request, self.result, self.privacy = kind, request, result, privacy

    def serve(self, function: Callable[[_Request], _Result]) -> Callable[[_Request], _Result]:
        """Decorate the worker's function, so that mypy checks it against the contract."""
        return function

    def at(self, module: str) -> Contract[_Request, _Result]:
        """Return the same contract, as another module serves it."""
        return Contract(module + "".join(self.kind.partition(":")[1:]), self.request, self.result, self.privacy)


class Noted(TypedDict, total=False):
    notes: list[Told]


class Nothing(TypedDict):
    """The request or the result of an action whose files say it all."""
