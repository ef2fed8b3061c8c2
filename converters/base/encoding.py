"""Turns the bytes of a text file that a person saved into text, for the host and the workers alike."""

from __future__ import annotations

import math

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def decoded(data: bytes) -> str | None:
    """Return the text, or None if the bytes are not text in UTF-8, UTF-16 with its mark, or Windows-1252."""
    from charset_normalizer import from_bytes

    # A list of labels is no prose, so no reading is dropped or preferred for how it looks.
    readings = from_bytes(data, cp_isolation=_ENCODINGS, threshold=math.inf)
    texts = (str(reading) for reading in sorted(readings, key=lambda reading: _ENCODINGS.index(reading.encoding)))
    return next((text for text in texts if "\0" not in text), None)
