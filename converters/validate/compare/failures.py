"""The words for outputs that cannot be compared. Each note ends a sentence about an output."""

from __future__ import annotations

from ...contracts import Failure, Note


class DeclaredMisfit(Failure):
    def __init__(self, output: str, shape: list[int], problem: str) -> None:
        super().__init__(f'The output "{output}" is {shape}, and {problem}', "validate.outputs")


class OtherShape(Note):
    shape: list[int]
    expected: list[int]
    sample: str

    def __str__(self) -> str:
        return f"has the shape {self.shape} where the reference has {self.expected}, on {self.sample}"


class NotFinite(Note):
    """The values are text, as JSON has no NaN."""

    value: str
    expected: str | None
    sample: str

    def __str__(self) -> str:
        return f"is {self.value} on {self.sample}" + f", where the reference has {self.expected}" * bool(self.expected)
