"""The host's end of `converters/runtime/worker.py`."""

import contextlib
import json
import select
import socket
import subprocess
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from irforge.base.once import Once
from irforge.engine import sandbox
from irforge.engine.action import Action
from irforge.engine.code import CONVERTERS
from irforge.engine.toolchains.manager import Toolchains

_WARM_UP_SECONDS = 600
_NUMPY = "runtime.streams"
"""The module that nearly every action imports, so that one server does that for all."""


class Lost(Exception):
    """A warm worker ended, killed for memory perhaps, before it could say how an action went."""


class Pool:
    """The warm processes. `irforge watch` keeps one pool from build to build."""

    def __init__(self) -> None:
        self.servers = Once[tuple[str, ...], socket.socket]()
        self.open: set[socket.socket] = set()
        self.processes: list[subprocess.Popen[bytes]] = []
        self.closed = threading.Event()

    def close(self) -> None:
        self.closed.set()
        for channel in list(self.open):
            if channel.fileno() >= 0:
                channel.shutdown(socket.SHUT_RDWR)
                channel.close()
        for process in self.processes:
            process.wait()


class Workers:
    def __init__(self, toolchains: Toolchains, core: Callable[[], AbstractContextManager[None]], pool: Pool) -> None:
        """Take `core`, which is held while a server imports. An action that waits for that server needs none."""
        self._toolchains = toolchains
        self._core = core
        self._pool = pool

    def warm_up(self, action: Action[Any]) -> socket.socket:
        """Return the server that has done this action's imports. Each step forks from the server of the step before."""
        base, identity = self._toolchains.base(action.toolchain), self._toolchains.identity
        # A user's own interpreter may have other packages now than when the pool started it.
        name: tuple[str, ...] = (base, identity(base))
        server = self._pool.servers.get(name, lambda: self._start(base))
        steps = action.warm or (_NUMPY, action.module)
        for index, step in enumerate(steps, 1):
            # Only the last step sees an add-on, so that the others are shared with the base toolchain.
            toolchain = action.toolchain if index == len(steps) else base
            name += (toolchain, step)
            with self._noticing_loss():
                server = self._branch(server, name, toolchain, step)
        return server

    def run(self, server: socket.socket, action: Action[Any], folder: Path, timeout: float) -> dict[str, int]:
        """Return an action's exit status and cost. After `timeout` seconds, kill it and raise TimeoutError."""
        request = {"kind": action.kind, "options": action.options | {"folders": action.folders}, "folder": str(folder)}
        with self._noticing_loss():
            with sandbox.rules(action, folder) as rules:
                channel = self._send(server, action.toolchain, request, *rules)
            try:
                channel.settimeout(timeout)
                outcome: dict[str, int] = json.loads(channel.recv(256))
                return outcome
            finally:
                self._pool.open.discard(channel)
                channel.close()

    @contextlib.contextmanager
    def _noticing_loss(self) -> Iterator[None]:
        try:
            yield
        except (ConnectionError, json.JSONDecodeError) as error:
            self._pool.servers = Once()
            raise Lost from error

    def _pair(self) -> tuple[socket.socket, socket.socket]:
        if self._pool.closed.is_set():
            raise Lost
        ours, theirs = socket.socketpair()
        self._pool.open.add(ours)
        return ours, theirs

    def _start(self, toolchain: str) -> socket.socket:
        environment = self._toolchains.environment(toolchain)
        ours, theirs = self._pair()
        with theirs:
            process = subprocess.Popen(
                [environment.python, str(CONVERTERS / "runtime" / "worker.py"), str(theirs.fileno())],
                env=environment.variables,
                cwd="/",
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
        self._pool.processes.append(process)
        return ours

    def _branch(self, parent: socket.socket, name: tuple[str, ...], toolchain: str, step: str) -> socket.socket:
        def start() -> socket.socket:
            with self._core():
                server = self._send(parent, toolchain, {"warm": step})
                if not select.select([server], [], [], _WARM_UP_SECONDS)[0] or not server.recv(1):
                    raise ConnectionError
                return server

        return self._pool.servers.get(name, start)

    def _send(self, server: socket.socket, toolchain: str, request: dict[str, Any], *rules: int) -> socket.socket:
        request["paths"] = self._toolchains.environment(toolchain).paths
        ours, theirs = self._pair()
        with theirs:
            socket.send_fds(server, [b"\n"], [theirs.fileno(), *rules])
        ours.sendall(json.dumps(request).encode() + b"\n")
        return ours
