"""The words about PyTorch's models and the Hub's."""

from __future__ import annotations

from ...contracts import Failure, Note


class ExportedInTraining(Failure):
    def __init__(self, layer: str) -> None:
        super().__init__(
            f'The model was exported in training mode: "{layer}" still drops values, or normalises by the batch. '
            "Call model.eval() before you export it."
        )


class OtherNormalisation(Note):
    mean: list[float]
    scale: list[float]

    def __str__(self) -> str:
        return (
            "The source was fed as its own processor feeds it, and mo_params builds in something else. The "
            f"processor has mean_values = {self.mean} and scale_values = {self.scale}."
        )
