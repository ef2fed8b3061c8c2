"""The words for files that the shared parsers cannot read."""

from ..contracts import Failure

NOT_TEXT = "is not text in UTF-8, in UTF-16 with a byte order mark, or in Windows-1252. Save it as UTF-8."


class DamagedModel(Failure):
    def __init__(self, path: str, detail: str) -> None:
        super().__init__(f"{path} is damaged: {detail}. Download or export it again.")


class BrokenPrototxt(Failure):
    def __init__(self, path: str) -> None:
        super().__init__(f"{path} is cut short, or its braces do not match. Download it again, or correct it.")
