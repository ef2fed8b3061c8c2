"""The MYRIAD plugin's machine-wide lock file, which the first user would otherwise keep from all the others.

The plugin opens one fixed path with O_CREAT and mode 0660, and ends the process if it cannot. A seccomp filter, which
holds for this process and its children alone, answers that one call with descriptor 0, where irforge has put what
should be locked.
"""

import contextlib
import ctypes
import errno
import os
import platform
import struct

from ...contracts import Unavailable

PATH = "/tmp/mvnc.mutex"

_OPEN, _FLOCK, _OPENAT = 2, 73, 257
_PR_SET_SECCOMP, _PR_SET_NO_NEW_PRIVS, _SECCOMP_MODE_FILTER = 22, 38, 2
_LOAD, _JUMP_IF_EQUAL, _RETURN = 0x20, 0x15, 0x06
_ANSWER, _ALLOW = 0x50000, 0x7FFF0000
_X86_64 = 0xC000003E


def _rule(call: int, arguments: dict[int, int], error: int) -> bytes:
    """Return a seccomp rule that fails a call with these arguments, by position. With error 0 the call returns 0."""
    words = {4: _X86_64, 0: call, **{16 + 8 * place: value for place, value in arguments.items()}}
    program = [(_RETURN, 0, 0, _ANSWER | error)]
    for offset, value in reversed(words.items()):
        program[:0] = [(_LOAD, 0, 0, offset), (_JUMP_IF_EQUAL, 0, len(program), value)]
    return b"".join(struct.pack("HBBI", *instruction) for instruction in program)


def _divert(descriptor: int, more: bytes = b"") -> bool:
    """Give the plugin this descriptor in place of the file that it opens. Return False where seccomp is refused."""
    if descriptor:
        os.dup2(descriptor, 0)
        os.close(descriptor)
    program = _rule(_OPENAT, {2: os.O_CREAT, 3: 0o660}, 0) + _rule(_OPEN, {1: os.O_CREAT, 2: 0o660}, 0) + more
    program += struct.pack("HBBI", _RETURN, 0, 0, _ALLOW)
    code = ctypes.create_string_buffer(program)
    header = ctypes.create_string_buffer(struct.pack("HP", len(program) // 8, ctypes.addressof(code)))
    libc = ctypes.CDLL(None)
    return platform.machine() == "x86_64" and not (
        libc.prctl(_PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) or libc.prctl(_PR_SET_SECCOMP, _SECCOMP_MODE_FILTER, header, 0, 0)
    )


def _opened(flags: int = 0) -> int:
    """Open the lock file. A file that is made here is open to everyone. One that is there already is left as it is."""
    with contextlib.suppress(OSError):
        descriptor = os.open(PATH, os.O_CREAT | os.O_EXCL, 0o666)
        os.fchmod(descriptor, 0o666)
        return descriptor
    try:
        return os.open(PATH, os.O_NOFOLLOW | os.O_NONBLOCK | flags)
    except OSError as error:
        raise Unavailable(
            f"The MYRIAD plugin needs its lock file {PATH}, which this user cannot open ({error.strerror or error}). "
            "Another user's program left it. Have its owner or root remove it while no stick is in use."
        ) from error


def share() -> None:
    """Let the plugin lock the real file, so that it takes turns at a stick with every other program."""
    if not _divert(_opened()):
        os.close(_opened(os.O_CREAT))  # As the plugin will. With fs.protected_regular, only the file's owner may.


def skip_device_search() -> None:
    """Keep the plugin from the file while it compiles, so that its flock() fails.

    Before compiling, the plugin spends 5 s looking for a stick, under that lock. If it cannot take it, it skips the
    search, compiles the same bytes, and cannot seize a camera that is in use. Where seccomp is refused, it just waits.
    """
    if not _divert(os.open(os.devnull, os.O_RDONLY), _rule(_FLOCK, {}, errno.EPERM)):
        print("seccomp is not available, so the plugin will search for a device first.")
        os.close(_opened(os.O_CREAT))
