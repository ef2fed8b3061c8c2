"""Resolves actions: from this run, the local store or the shared store, and only then by running them."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from irforge.base import cores
from irforge.base.files import copy_hashed
from irforge.base.once import Once
from irforge.engine.action import Action, File, Result, Stale
from irforge.engine.hashes import Hashes
from irforge.engine.store.entry import Entry
from irforge.engine.store.local import Store
from irforge.engine.toolchains.manager import Toolchains

if TYPE_CHECKING:
    from irforge.engine.executor import Executor
    from irforge.engine.store.remote import Remote
    from irforge.engine.workers import Pool


class WouldRun(Exception):
    """Raised in place of running an action, by an engine that only plans."""


class Elsewhere(Protocol):
    """Other machines that run actions, as `cluster.py` does."""

    def connect(self) -> object: ...

    def facts(self, kind: str) -> dict[str, Any] | None: ...

    def takes(self, action: Action[Any]) -> bool: ...

    def execute(self, engine: "Engine", action: Action[Any], key: str, timeout: float, log: Path) -> Entry: ...

    def close(self) -> None: ...


class Engine:
    def __init__(
        self,
        store: Store,
        toolchains: Toolchains,
        hashes: Hashes,
        *,
        jobs: int,
        memory: int | None = None,
        remote: "Remote | None" = None,
        cluster: Elsewhere | None = None,
        dry: bool = False,
        pool: "Pool | None" = None,
    ) -> None:
        self.store = store
        self.toolchains = toolchains
        self.hashes = hashes
        self.remote = remote
        self.cluster = cluster
        self.dry = dry
        self._means = (jobs, memory, pool)
        self._executor = Once[None, "Executor"]()
        self._ran: set[str] = set()
        self._lost: set[str] = set()

    def key(self, action: Action[Any]) -> str:
        return action.key(self.toolchains.identity(action.toolchain))

    def find(self, key: str) -> Result[Any] | None:
        """What a store holds for this key, unless its files turned out to be gone."""
        entry = self.store.entry(key)
        if key in self._lost:
            whole = entry and all(self.store.path(file.digest).exists() for file in entry.files.values())
            return Result(key, entry) if entry and whole else None
        if self.remote and entry and not self.dry:
            self.remote.offer(key, entry, replace=False)
        elif self.remote and not entry and (entry := self.remote.entry(key)) and not self.dry:
            self.store.put_entry(key, entry)
        return Result(key, entry) if entry else None

    def run(self, action: Action[Any], *, timeout: float, log: Path, force: bool = False) -> tuple[Result[Any], bool]:
        """The action's result, and whether this call had to run it."""

        def produce(key: str) -> Entry:
            if self.cluster and self.cluster.takes(action):
                return self.cluster.execute(self, action, key, timeout, log)
            return self.executor().execute(action, self.stage, timeout, log)

        return self.resolve(self.key(action), produce, force)

    def resolve(self, key: str, produce: Callable[[str], Entry], force: bool = False) -> tuple[Result[Any], bool]:
        def known() -> Result[Any] | None:
            return None if force and key not in self._ran else self.find(key)

        if result := known():
            return result, False
        if self.dry:
            raise WouldRun
        cores.spread()
        with self.store.lock(key):
            if (entry := self.store.entry(key)) and (result := known()):
                return result, False
            entry = produce(key)
            self.store.put_entry(key, entry)
            self._ran.add(key)
            self._lost.discard(key)
        if self.remote:
            self.remote.offer(key, entry, replace=True)
        return Result(key, entry), True

    def stage(self, file: File, destination: Path) -> None:
        """Gives an action its input. Large intermediate files are linked; tools may refuse links to models."""
        self.copy(file, destination, link=destination.suffix in (".stream", ".bin"))

    def copy(self, file: File, destination: Path, *, link: bool = False) -> None:
        """Writes exactly the content that `file` names, or raises Stale."""
        if file.path is not None:
            if not os.path.exists(file.path) or copy_hashed(file.path, destination) != file.digest:
                self.hashes.forget(file.path)
                raise Stale(f"{file.label} changed while it was being read")
            return
        if self.store.copy_out(file.digest, destination, link=link):
            return
        if self.remote and self.remote.download(file.stored) and self.store.copy_out(file.digest, destination):
            return
        if file.origin:
            self._lost.add(file.origin)
        raise Stale(f"{file.label} is missing from the store, or damaged")

    def readable(self, file: File) -> Path:
        """A path at which the host can look inside a file."""
        if file.path is not None:
            return Path(file.path)
        path = self.store.workspace() / os.urandom(8).hex()
        self.copy(file, path, link=True)
        return path

    def close(self, *, interrupted: bool = False) -> None:
        for executor in self._executor.values():
            executor.close(interrupted=interrupted)
        if self.cluster:
            self.cluster.close()
        if self.remote:
            self.remote.close(wait=not interrupted)
        self.hashes.close()
        self.toolchains.close()
        self.store.close()

    def executor(self) -> "Executor":
        from irforge.engine.executor import Executor

        return self._executor.get(None, lambda: Executor(self.store, self.toolchains, *self._means))
