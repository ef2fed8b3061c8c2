"""How the manifest names a file: by its path, or as a download."""

from typing import Annotated

from msgspec import Meta

from irforge.spec.manifest.values import Positive, Table


class Replacement(Table):
    pattern: str
    replacement: str
    count: Annotated[int, Meta(ge=0)] = 0


class Download(Table):
    url: str
    sha256: Annotated[str, Meta(pattern=r"^[0-9a-fA-F]{64}$")] | None = None
    sha384: Annotated[str, Meta(pattern=r"^[0-9a-fA-F]{96}$")] | None = None
    size: Positive | None = None
    member: str | None = None
    max_unpacked: Positive = 8 << 30
    replace: list[Replacement] = []


FileSpec = str | Download
