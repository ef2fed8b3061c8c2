"""What a MYRIAD target does for an OAK camera, each part on an option of its own."""

PRESET = {
    "shaves": 6,
    "input_precision": "U8",
    "input_layout": "NCHW",
    "camera_head": True,
    "nn_archive": True,
    "camera": True,
}
"""The options of the target OAK."""

_FREE_SHAVES = {"1080p": 13, "4K": 10}
"""The shaves that an OAK's colour camera leaves free at each resolution."""
MOST_SHAVES = max(_FREE_SHAVES.values())


def shave_warning(shaves: int) -> str | None:
    """Say so if an OAK that is using its camera has too few shaves left for a blob."""
    if not (short := [f"{free} at {mode}" for mode, free in _FREE_SHAVES.items() if shaves > free]):
        return None
    return (
        f"The blob needs {shaves} shaves, and an OAK's camera leaves only {' and '.join(short)}. "
        "For an OAK use shaves = 6; a stick has all 16."
    )
