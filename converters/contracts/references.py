"""Running a source in its own framework, and looking inside an IR."""

from __future__ import annotations

from .old import OldFailure


class NoSuchTensor(OldFailure):
    name: str


class KaldiCannotCut(OldFailure):
    pass
