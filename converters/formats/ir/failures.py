"""The words about quantising."""

from __future__ import annotations

from ...contracts import Note


class Quantised(Note):
    inferences: int

    def __str__(self) -> str:
        return f"Quantised with NNCF on {self.inferences} inferences."


class KeptAccuracy(Note):
    metric: str
    drop: float
    worst_drop: float
    """The largest drop of all the models that NNCF tried."""
    max_drop: float

    def __str__(self) -> str:
        if self.worst_drop <= self.max_drop:
            return f"On those, {self.metric} is within quantize.max_drop with no layer taken back to floating point."
        result = "within" if self.drop <= self.max_drop + 1e-12 else "still past"
        return (
            f"On those, {self.metric} was worse by up to {self.worst_drop:.3g}. With some layers back in floating "
            f"point that is {max(self.drop, 0):.3g}, {result} quantize.max_drop."
        )
