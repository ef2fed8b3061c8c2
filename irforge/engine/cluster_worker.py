"""The far end of `cluster.py`: what runs on a Dask worker, which keeps its warm processes between actions."""

import atexit
import contextlib
import functools
import json
import os
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from irforge.base.errors import TaskError
from irforge.base.once import Once
from irforge.converters.contracts import Failure
from irforge.engine.action import Action, Stale
from irforge.engine.capacity import usable_cores
from irforge.engine.engine import Engine
from irforge.engine.hashes import Hashes
from irforge.engine.machine import Machine
from irforge.engine.store import entry as layout
from irforge.engine.store.local import Store
from irforge.engine.store.remote import Remote
from irforge.engine.toolchains.manager import Toolchains

_ENGINES = Once[str, Engine]()


class Reply(NamedTuple):
    entry: bytes
    failure: list[Any] | None
    log: bytes


def _engine(url: str, timeout: float, machine: Machine) -> Engine:
    from distributed import get_worker

    store = Store(Path(get_worker().local_directory, "irforge", os.urandom(4).hex()))
    remote = Remote(url, store, writable=True, timeout=timeout, warn=print)
    engine = Engine(
        store,
        Toolchains(store.folder, {}, print),
        Hashes(store.folder / "hashes"),
        machine,
        jobs=usable_cores(),
        remote=remote,
    )
    atexit.register(functools.partial(engine.close, interrupted=True))
    return engine


def _entry(engine: Engine, action: Action[Any], key: str, timeout: float, log: Path) -> bytes:
    remote = engine.remote
    assert remote
    remote.down, remote.writable = False, True  # One bad moment must not retire the worker.
    if engine.key(action) != key:
        raise Failure("A worker runs another version of irforge. Install the same one everywhere.")
    if any(
        isinstance(facts, dict) and engine.machine.facts(kind) != facts for kind, facts in (action.host or {}).items()
    ):
        raise Failure(
            f"The workers that declare {', '.join(action.host or ())} differ. Declare it on like machines only."
        )
    try:
        entry = engine.executor().execute(action, engine.copy_in, timeout, log)
    except Stale as stale:
        raise Failure(f"On a worker, {stale}. Check that the workers reach remote= too.") from None
    except TaskError as error:
        raise Failure(str(error)) from None
    if not all(remote.upload_object(file, engine.store.path(file.digest)) for file in entry.files.values()):
        raise Failure("A worker cannot write to the shared store. Check its credentials and its network.")
    return layout.encode(key, entry)


def perform(request: bytes, key: str, url: str, remote_timeout: float, timeout: float, *machine: Any) -> Reply:
    engine = _ENGINES.get(url, lambda: _engine(url, remote_timeout, Machine(*machine)))
    entry, failure, log = b"", None, b""
    with engine.store.scratch() as folder:
        try:
            entry = _entry(engine, msgspec.convert(json.loads(request), Action), key, timeout, folder / "log")
        except Failure as failed:
            failure = failed.arguments()
        with contextlib.suppress(OSError):
            log = (folder / "log").read_bytes()[-1 << 20 :]
    return Reply(entry, failure, log)
