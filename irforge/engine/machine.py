"""How the engine learns of a machine's devices, which only their targets know how to find."""

from collections.abc import Callable
from typing import Any, NamedTuple


class Machine(NamedTuple):
    """Both are functions of a module, so that a cluster's worker can be sent them by name."""

    facts: Callable[[str], dict[str, Any]]
    """Gives the facts of this machine for a kind of device. They go into the keys of actions that depend on them."""
    units: Callable[[str], list[str]]
    """Gives the physical units that can serve a device's name."""
