"""Lock files that all the users of a machine share. filelock opens a file to write, which only its owner may do."""

import contextlib
import os
from pathlib import Path
from typing import IO


def open_lock(path: Path | str) -> IO[bytes]:
    """Open a file to flock(). One that is made here can be read by everyone, and one that is there is left as it is."""
    with contextlib.suppress(FileExistsError):
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o666)
        with contextlib.suppress(OSError):  # Not every file system has modes.
            os.fchmod(descriptor, os.fstat(descriptor).st_mode & 0o777 | 0o444)
        return open(descriptor, "rb", buffering=0)
    flags = os.O_NOFOLLOW | os.O_NONBLOCK  # With O_CREAT, fs.protected_regular refuses another user's file.
    try:
        descriptor = os.open(path, os.O_RDWR | flags)  # NFS locks only what is open for writing.
    except OSError:
        descriptor = os.open(path, os.O_RDONLY | flags)
    return open(descriptor, "rb", buffering=0)
