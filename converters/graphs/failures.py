"""The words for a graph whose inputs do not suit its options."""

from __future__ import annotations

from ..contracts import Failure


class NothingToReverse(Failure):
    def __init__(self, shapes: dict[str, list[int] | None]) -> None:
        listed = ", ".join(f"{name} {shape}" for name, shape in shapes.items())
        super().__init__(
            f"reverse_input_channels needs an input with 3 channels, and this model has {listed}. Remove it.",
            "mo_params.reverse_input_channels",
        )
