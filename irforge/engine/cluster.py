"""Runs actions on a Dask cluster. Only descriptions travel through Dask; files go through the shared store."""

import contextlib
import json
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from irforge.base.errors import ConfigError, TaskError
from irforge.base.files import write_atomically
from irforge.base.once import Once
from irforge.base.redact import redact
from irforge.converters.contracts import Failure
from irforge.engine.action import Action, File
from irforge.engine.cluster_worker import Reply, perform
from irforge.engine.engine import Engine
from irforge.engine.machine import Machine
from irforge.engine.store import entry as layout
from irforge.engine.store.entry import Entry
from irforge.engine.store.remote import Remote

_QUEUE_SECONDS = 3600
"""How long an action may wait for a worker, beyond its own time-out."""
_POLL_SECONDS = 5


class Cluster:
    """A Dask cluster. A worker offers a device with `--resources MYRIAD=1`; other host-bound work stays here."""

    def __init__(self, address: str, overrides: Mapping[str, Any], timeout: float, machine: Machine) -> None:
        self._address, self._overrides, self._timeout, self._machine = address, overrides, timeout, machine
        self._clients = Once[None, Any](keep_errors=True)
        self._facts = Once[str, dict[str, Any] | None](keep_errors=True)

    def connect(self) -> Any:
        return self._clients.get(None, self._connect)

    def facts(self, kind: str) -> dict[str, Any] | None:
        """Return the facts of a worker that declares this kind of device."""

        def ask() -> dict[str, Any] | None:
            workers = sorted(name for name, info in self._workers().items() if kind in info["resources"])
            for worker in workers:
                with contextlib.suppress(OSError):  # It may have died or gone silent since the scheduler listed it.
                    answers = self.connect().run(
                        self._machine.facts, kind, workers=[worker], callback_timeout=self._timeout
                    )
                    return dict(answers[worker])
            if workers:
                advice = "Check that the scheduler can reach them, or build without scheduler=."
                raise ConfigError(f"No worker that declares {kind} answered: {', '.join(workers)}. {advice}")
            return None

        return self._facts.get(kind, ask)

    def takes(self, action: Action[Any]) -> bool:
        local_sdk = action.folders or self._overrides.keys() & {action.toolchain, action.toolchain.partition("-")[0]}
        return not local_sdk and all(self.facts(kind) for kind in action.host or ())

    def execute(self, engine: Engine, action: Action[Any], key: str, timeout: float, log: Path) -> Entry:
        assert engine.remote
        for file in action.inputs.values():
            self._share(engine, engine.remote, file)
        inputs = {name: File(file.digest, file.size, file.label) for name, file in action.inputs.items()}
        plain = msgspec.to_builtins(msgspec.structs.replace(action, inputs=inputs))
        request = json.dumps(plain).encode()  # msgspec would write an infinity as null.
        resources = dict.fromkeys(action.host or (), 1)
        arguments = (request, key, engine.remote.url, self._timeout, timeout, *self._machine)
        reply = self._wait(
            self.connect().submit(perform, *arguments, pure=False, resources=resources), timeout, resources
        )
        write_atomically(log, reply.log)
        if reply.failure:
            raise Failure(*reply.failure)
        if not (entry := layout.decode(key, reply.entry)):
            raise TaskError("A worker sent a damaged result. Check that it runs this version of irforge.")
        return entry

    def close(self) -> None:
        for client in self._clients.values():
            client.close()

    def _workers(self) -> dict[str, Any]:
        workers: dict[str, Any] = self.connect().scheduler_info(n_workers=-1)["workers"]
        return workers

    def _connect(self) -> Any:
        try:
            from distributed import Client

            return Client(self._address, timeout=self._timeout, set_as_default=False)
        except ImportError:
            raise ConfigError("scheduler= needs Dask. Install irforge's cluster extra.") from None
        except (OSError, ValueError) as error:
            raise ConfigError(
                redact(f"scheduler={self._address} cannot be reached: {error}. Check the address.")
            ) from None

    def _share(self, engine: Engine, remote: Remote, file: File) -> None:
        if file.path is None and not engine.store.path(file.digest).exists() and remote.has(file.stored):
            return
        with engine.store.scratch() as folder:
            engine.copy(file, folder / "file", link=True)
            if not remote.upload_object(file.stored, folder / "file"):
                raise TaskError(
                    f"{file.label} cannot be written to the shared store, which the workers need. Check remote=."
                )

    def _wait(self, future: Any, timeout: float, resources: dict[str, int]) -> Reply:
        """Wait for a reply. Dask runs an action elsewhere if its worker dies, so give up only when none is left."""
        done, alone = threading.Event(), 0
        future.add_done_callback(lambda _: done.set())  # Dask's own time-out fails if the result comes just then.
        try:
            for _ in range(0, int(timeout) + _QUEUE_SECONDS, _POLL_SECONDS):
                if done.wait(_POLL_SECONDS):
                    reply: Reply = future.result()
                    return reply
                able = any(resources.keys() <= info["resources"].keys() for info in self._workers().values())
                if (alone := 0 if able else alone + _POLL_SECONDS) > 4 * self._timeout:
                    break
        except Exception as error:
            raise TaskError(redact(f"The cluster could not run it: {type(error).__name__}: {error}")) from None
        future.cancel()
        raise TaskError(f"No worker of {redact(self._address)} took it. Start one, or build without scheduler=.")
