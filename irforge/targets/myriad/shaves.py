"""How many of the chip's shaves an OAK's camera leaves for a blob."""

_FREE_SHAVES = {"1080p": 13, "4K": 10}
"""The shaves that an OAK's colour camera leaves free at each resolution."""
MOST_ON_A_CAMERA = max(_FREE_SHAVES.values())


def shave_warning(shaves: int) -> str | None:
    """Say so if an OAK that is using its camera has too few shaves left for a blob."""
    if not (short := [f"{free} at {mode}" for mode, free in _FREE_SHAVES.items() if shaves > free]):
        return None
    return (
        f"The blob needs {shaves} shaves, and an OAK's camera leaves only {' and '.join(short)}. "
        "For an OAK use shaves = 6; a stick has all 16."
    )
