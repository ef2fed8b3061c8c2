"""Tells a damaged zip or tar from a failing disk. The standard library has no one exception for the first."""

import errno
import lzma
import tarfile
import zipfile
import zlib

_DAMAGE = (tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError)
_NONSENSE = (ValueError, IndexError, OverflowError)
"""The errors that come of a name or a number in a header."""


def is_damage(error: BaseException) -> bool:
    """Tell damage by its error. bzip2 and gzip raise an OSError with no number, and a seek before 0 gives EINVAL."""
    return isinstance(error, _DAMAGE + _NONSENSE) or (
        isinstance(error, OSError) and error.errno in (None, errno.EINVAL)
    )
