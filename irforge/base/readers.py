"""The readers of `converters/` that need no toolchain, for the host."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from converters.formats import protobuf, tflite
    from converters.formats.encoding import decoded
    from converters.formats.half import HALF_MAX
    from converters.targets.myriad.blob import estimate, header, summary, superblob
else:
    from irforge.converters.formats import protobuf, tflite
    from irforge.converters.formats.encoding import decoded
    from irforge.converters.formats.half import HALF_MAX
    from irforge.converters.targets.myriad.blob import estimate, header, summary, superblob

__all__ = [
    "HALF_MAX",
    "blob",
    "decoded",
    "estimate",
    "header",
    "labels_in",
    "protobuf",
    "summary",
    "superblob",
    "tflite",
]


def labels_in(path: Path) -> dict[int, str]:
    """Return the names in a labels file. Its readers are imported late, as most builds need none."""
    if TYPE_CHECKING:
        from converters.data import labels
    else:
        from irforge.converters.data import labels

    return labels.read(str(path)).names
