"""`converters/contracts/` for the host. That folder is installed as irforge.converters, which mypy cannot see."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from converters.contracts import *
else:
    from irforge.converters.contracts import *
