"""The readers of blobs and the words for their faults, which the host shares with the workers."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from converters.targets.myriad import failures
    from converters.targets.myriad.blob import estimate, header, stages, summary, superblob
else:
    from irforge.converters.targets.myriad import failures
    from irforge.converters.targets.myriad.blob import estimate, header, stages, summary, superblob

__all__ = ["estimate", "failures", "header", "stages", "summary", "superblob"]
