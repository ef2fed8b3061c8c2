"""Whether a device can hold a blob. The compiler does not check."""

from __future__ import annotations

from .header import Header

DEVICE_MEMORY = 512 << 20
"""Of an NCS2 and of an OAK alike, firmware included."""
MOST_SHAVES, MOST_SLICES = 16, 19
OAK_SHAVES = {"1080p": 13, "4K": 10}
"""What an OAK's colour camera leaves free at each resolution."""

_NAMES = {"input": "inputs", "output": "outputs", "constants": "weights", "bss": "working memory"}


def memory(header: Header) -> int:
    """Bytes for one inference at a time: the blob itself, its working memory, its inputs and its outputs."""
    return header.size + sum(header.areas[place] for place in ("input", "output", "bss"))


def problem(header: Header) -> str | None:
    """Why no device could run it, as the end of a sentence about the blob."""
    needed = max(memory(header), header.batch * sum(port.size for port in header.inputs))
    if needed > DEVICE_MEMORY:
        parts = sorted(((header.areas[place], name) for place, name in _NAMES.items()), reverse=True)
        shares = ", ".join(f"{size / 2**20:,.0f} for {name}" for size, name in parts if size >= 1 << 20)
        return (
            f"needs {needed / 2**20:,.0f} MiB ({shares or 'for its batch'}), and no MYRIAD device has more than "
            f"{DEVICE_MEMORY >> 20} MiB. Compile it with a smaller input_shape or batch, U8 inputs, or a smaller model"
        )
    if header.shaves > MOST_SHAVES or header.cmx_slices > MOST_SLICES:
        return (
            f"needs {header.shaves} shaves and {header.cmx_slices} slices, and a MYRIAD X has {MOST_SHAVES} and "
            f"{MOST_SLICES}. Compile it with fewer"
        )
    return None


def warning(header: Header) -> str | None:
    """A sentence, if an OAK that is using its camera has too few shaves left for it."""
    short = [f"{free} at {mode}" for mode, free in OAK_SHAVES.items() if header.shaves > free]
    if not short:
        return None
    return (
        f"The blob needs {header.shaves} shaves, and an OAK's camera leaves only {' and '.join(short)}. "
        "For an OAK use shaves = 6; a stick has all 16."
    )
