"""The words about data that the host shares with its workers, whose package mypy cannot see where it is installed."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from converters.validate.data.failures import NEEDED, LabelCount, built_in, numbers
else:
    from irforge.converters.validate.data.failures import NEEDED, LabelCount, built_in, numbers

__all__ = ["NEEDED", "LabelCount", "built_in", "numbers"]
