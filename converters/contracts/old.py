"""The failures and notes that `irforge/rules/wording/` still words."""

from __future__ import annotations

from typing import Any, ClassVar

from .failures import Failure, Note, Told, dataclass_transform  # type: ignore[attr-defined]

KINDS: dict[str, Any] = {}


@dataclass_transform()
class Fact:
    __match_args__: ClassVar[tuple[str, ...]] = ()

    def __init_subclass__(cls) -> None:
        cls.__match_args__ += tuple(vars(cls).get("__annotations__", ()))  # type: ignore[misc]
        KINDS[cls.__name__] = cls

    def __init__(self, *values: Any, **named: Any) -> None:
        vars(self).update(zip(self.__match_args__, values), **named)

    def told(self) -> Told:
        return {"kind": type(self).__name__, "fields": vars(self)}

    @classmethod
    def heard(cls, told: Told) -> Any:
        return KINDS[told["kind"]](**told["fields"])


class OldFailure(Fact, Failure):
    def arguments(self) -> list[Any]:
        return [self.told()]


class OldNote(Fact, Note):
    pass


class OldToolFailed(OldFailure):
    text: str
