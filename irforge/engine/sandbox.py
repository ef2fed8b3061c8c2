"""Builds the Landlock rules for an action. The worker gets them as a descriptor, and so needs no library."""

import contextlib
import os
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import landlockpy
from landlockpy import AccessFS, AccessNet, Ruleset, Scope

from irforge.engine.action import Action

_READING = AccessFS.EXECUTE | AccessFS.READ_FILE | AccessFS.READ_DIR | AccessFS.IOCTL_DEV | AccessFS.RESOLVE_UNIX
_WRITING = landlockpy.fs_for_abi(landlockpy.flags.LATEST_ABI) & ~_READING
_IN_A_FOLDER = _WRITING & ~(AccessFS.MAKE_CHAR | AccessFS.MAKE_BLOCK)
_TO_A_FILE = AccessFS.WRITE_FILE | AccessFS.TRUNCATE
_SINKS = ("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom")
_NO_DEVICES = ("shm", "mqueue", "pts", "fd", "block", "disk", "mapper")
_FIRST_WITH_NETWORK = 4


def shortfall() -> str | None:
    """Say what this kernel cannot keep a worker from doing, if anything."""
    with contextlib.suppress(OSError):  # A container's filter may refuse the call.
        if (version := landlockpy.abi_version()) >= _FIRST_WITH_NETWORK:
            return None
        if version:
            return "This kernel's Landlock cannot keep a model off the network. Linux 6.7 or later can."
    return "This system has no Landlock, so a model that is loaded can write files and use the network as you can."


def _drives_hardware(action: Action[Any]) -> bool:
    """Tell whether an action runs a driver, a vendor's SDK or Wine, on a file that irforge converted or compiled."""
    return bool(action.device or action.folders or set(action.host or ()) - {"CPU"})


def _for_drivers() -> Iterator[tuple[str, AccessFS]]:
    """Yield what drivers write to: device nodes, their threads' names in /proc, and shared locks and sockets."""
    for item in os.scandir("/dev"):
        with contextlib.suppress(OSError):
            mode = item.stat(follow_symlinks=False).st_mode
            if item.name not in _NO_DEVICES and (stat.S_ISCHR(mode) or stat.S_ISDIR(mode)):
                yield item.path, _TO_A_FILE
    yield "/proc", _TO_A_FILE
    for folder in ("/dev/shm", "/tmp", "/var/tmp", os.environ.get("XDG_RUNTIME_DIR") or f"/run/user/{os.getuid()}"):
        yield folder, _IN_A_FOLDER


@contextlib.contextmanager
def rules(action: Action[Any], scratch: Path) -> Iterator[list[int]]:
    """Yield the descriptor of the action's rules, or none on a system with no Landlock."""
    hardware = _drives_hardware(action)
    try:
        ruleset = Ruleset(
            handled_fs=_WRITING,
            handled_net=AccessNet.NONE if action.network else None,
            scoped=Scope.NONE if hardware else Scope.SIGNAL | Scope.ABSTRACT_UNIX_SOCKET,
        )
    except OSError:
        if not shortfall():
            raise
        yield []
        return
    with ruleset:
        ruleset.allow_path(scratch, _IN_A_FOLDER)
        allowed = [(sink, _TO_A_FILE) for sink in _SINKS]
        allowed += [("/dev/shm", _IN_A_FOLDER)] if action.shared_memory else []
        for path, access in (*allowed, *(_for_drivers() if hardware else ())):
            with contextlib.suppress(FileNotFoundError, PermissionError):
                ruleset.allow_path(path, access)
        yield [ruleset.fileno()]
