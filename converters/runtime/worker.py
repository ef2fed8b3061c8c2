"""A warm process that forks for each action: `python worker.py FD`.

Requests arrive on the control socket FD, each with a socket of its own. A "warm" request forks another server that
has imported more; a "run" request forks a supervisor, which forks the action. No server ever touches a model, so
each action starts from the same state and a crash costs one action. Every process here ends when the socket that
it watches closes, which the kernel does for a parent that was killed. A "run" request also brings the descriptor of
the Landlock rules that confine its action.
"""

import sys

if __name__ == "__main__":
    sys.path.pop(0)  # This folder's names must not shadow anything.

import compileall
import contextlib
import ctypes
import gc
import importlib
import importlib.util
import json
import os
import select
import signal
import socket
import traceback
from typing import Any, NoReturn

_PR_SET_PDEATHSIG = 1
_PR_SET_NO_NEW_PRIVS = 38
_LANDLOCK_RESTRICT_SELF = 446
_YOUNG_OBJECTS = 20_000
"""With the usual 700, the collector walks a graph that is being built again and again."""
_PACKAGE = os.path.dirname(os.path.dirname(__file__))


def _load_package() -> None:
    spec = importlib.util.spec_from_file_location("converters", os.path.join(_PACKAGE, "__init__.py"))
    assert spec and spec.loader
    sys.modules["converters"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["converters"])
    importlib.import_module("converters.runtime.protocol")  # Once, and not in each fork.


def _read_request(channel: socket.socket) -> dict[str, Any]:
    with channel.makefile("rb") as stream:
        request: dict[str, Any] = json.loads(stream.readline())
    sys.path += [path for path in request["paths"] if path not in sys.path]
    return request


def _warm(request: dict[str, Any]) -> None:
    module, _, function = request["warm"].partition(":")
    try:
        loaded = importlib.import_module(f"converters.{module}")
        if function:
            getattr(loaded, function)()
    except Exception:
        traceback.print_exc()  # The action will meet the same error, and report it with a log.
    gc.freeze()  # Keeps the collector from walking, and so copying, the shared pages in each fork.


def _confine(rules: int) -> None:
    """Apply the rules to this process, which has one thread as it has just forked, and to all that it starts."""
    libc = ctypes.CDLL(None, use_errno=True)
    if libc.prctl(_PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) or libc.syscall(_LANDLOCK_RESTRICT_SELF, rules, 0):
        raise OSError(ctypes.get_errno(), "Landlock could not be applied")
    os.close(rules)


def _list_imports(earlier: set[str]) -> None:
    """List the action's imports for its supervisor to compile, as a confined action cannot save bytecode."""
    specs = (getattr(sys.modules[name], "__dict__", {}).get("__spec__") for name in set(sys.modules) - earlier)
    paths = (str(getattr(spec, "origin", "")) for spec in specs)
    with open("imported", "w") as file:
        file.writelines(f"{path}\n" for path in paths if path.endswith(".py"))


def _imports(folder: str) -> list[str]:
    roots = tuple(os.path.join(root, "") for root in (_PACKAGE, *sys.path) if root)
    with contextlib.suppress(OSError, ValueError), open(os.path.join(folder, "imported")) as file:
        return [path for path in file.read().splitlines() if os.path.normpath(path).startswith(roots)]
    return []


def _perform(request: dict[str, Any], rules: list[int]) -> NoReturn:
    status = 1
    try:
        os.setpgid(0, 0)
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        with contextlib.suppress(OSError), open("/proc/self/oom_score_adj", "w") as score:
            score.write("1000")  # Short of memory, the system then ends one action and not the build.
        os.chdir(request["folder"])
        log = os.open("log", os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o644)
        os.dup2(log, 1)
        os.dup2(log, 2)
        os.environ["HOME"] = os.environ["TMPDIR"] = os.path.abspath("tmp")
        gc.set_threshold(_YOUNG_OBJECTS)
        gc.enable()
        from converters.runtime.protocol import perform

        earlier = set(sys.modules)
        for descriptor in rules:
            _confine(descriptor)
            sys.dont_write_bytecode = True
        perform(request["kind"], request["options"])
        status = 0
        with contextlib.suppress(Exception):
            _list_imports(earlier)
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(status)


def _supervise(channel: socket.socket, request: dict[str, Any], rules: list[int]) -> None:
    """Run the action in a process group of its own, and kill that group when either side is done."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    ended, alive = os.pipe()
    child = os.fork()
    if not child:
        channel.close()
        _perform(request, rules)
    os.close(alive)
    os.setpgid(child, child)
    while not select.select([channel.fileno(), ended], [], [], 1.0)[0]:
        if os.waitid(os.P_PID, child, os.WEXITED | os.WNOHANG | os.WNOWAIT):
            break  # A fork of the action still holds the pipe.
    os.killpg(child, signal.SIGKILL)
    _, status, usage = os.wait4(child, 0)
    cost = {"peak_kb": usage.ru_maxrss, "cpu_ms": round(1000 * (usage.ru_utime + usage.ru_stime))}
    imported = _imports(request["folder"])
    channel.sendall(json.dumps({"status": os.waitstatus_to_exitcode(status), **cost}).encode())
    for path in imported:
        if os.access(os.path.dirname(path), os.W_OK):
            compileall.compile_file(path, quiet=2)  # It leaves alone what is up to date.


def serve(control: socket.socket) -> None:
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while descriptors := socket.recv_fds(control, 1, 2)[1]:
        if os.fork():
            for descriptor in descriptors:
                os.close(descriptor)
            continue
        try:
            control.close()
            channel = socket.socket(fileno=descriptors[0])
            request = _read_request(channel)
            if "warm" in request:
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                _warm(request)
                channel.sendall(b"\n")
                serve(channel)
            else:
                _supervise(channel, request, descriptors[1:])
        finally:
            os._exit(0)


if __name__ == "__main__":
    gc.disable()  # Imports make no garbage worth the walks.
    _load_package()
    serve(socket.socket(fileno=int(sys.argv[1])))
    os._exit(0)
