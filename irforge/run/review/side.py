"""What the working tree is compared with."""

from typing import Literal

from msgspec import Struct

from irforge.run.results.entries import Entry


class Side(Struct, kw_only=True):
    kind: Literal["revision", "bundle", "report"]
    label: str
    commit: str | None = None
    entries: list[Entry] = []
    notes: list[str] = []
    unknown: dict[str, str] = {}
    """The models whose entries may not be what it built, each with the reason."""
