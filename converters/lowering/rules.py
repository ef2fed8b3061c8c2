"""Every rule. Where several take one type of operation, those of an earlier module are tried first."""

from . import control, detection, elementwise, masks, movement, normalisation, products, recurrent, windows
from .toolkit import RULES

__all__ = ["RULES"]
_MODULES = (control, detection, elementwise, masks, movement, normalisation, products, recurrent, windows)
