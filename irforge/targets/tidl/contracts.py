"""The contracts of this folder's workers. They are installed under irforge.converters, which mypy cannot see."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from converters.targets.tidl.contracts import *
else:
    from irforge.converters.targets.tidl.contracts import *
