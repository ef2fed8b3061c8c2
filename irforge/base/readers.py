"""The readers of `converters/` that need no toolchain, for the host."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from converters.formats import protobuf, tflite
    from converters.formats.half import HALF_MAX
    from converters.myriad import blob, header, summary, superblob
else:
    from irforge.converters.formats import protobuf, tflite
    from irforge.converters.formats.half import HALF_MAX
    from irforge.converters.myriad import blob, header, summary, superblob

__all__ = ["HALF_MAX", "blob", "header", "protobuf", "summary", "superblob", "tflite"]
