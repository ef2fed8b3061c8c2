"""The readers of `converters/` that need no toolchain, for the host."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from converters.base import protobuf
    from converters.base.encoding import decoded
    from converters.base.half import HALF_MAX
else:
    from irforge.converters.base import protobuf
    from irforge.converters.base.encoding import decoded
    from irforge.converters.base.half import HALF_MAX

__all__ = ["HALF_MAX", "decoded", "labels_in", "protobuf"]


def labels_in(path: Path) -> dict[int, str]:
    """Return the names in a labels file. Its readers are imported late, as most builds need none."""
    if TYPE_CHECKING:
        from converters.validate.data import labels
    else:
        from irforge.converters.validate.data import labels

    return labels.read(str(path)).names
