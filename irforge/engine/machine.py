"""How the engine learns of a machine's devices, which only their targets know how to find."""

from collections.abc import Callable
from typing import Any, NamedTuple


class Machine(NamedTuple):
    """How to ask about devices. Both are functions of a module, so that a cluster's worker can be sent them by name."""

    facts: Callable[[str], dict[str, Any]]
    """The function that gives this machine's facts for a kind of device, which go into the keys of actions."""
    units: Callable[[str], list[str]]
    """The function that lists the physical units that can serve a device's name."""
