"""One run: its manifest, its tasks, and the engine that they share."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from irforge.base.errors import ConfigError
from irforge.base.files import digest_of
from irforge.base.once import Once
from irforge.engine.capacity import usable_cores
from irforge.engine.code import installation_stamp
from irforge.engine.machine import Machine
from irforge.engine.store.local import Store
from irforge.rules import targets
from irforge.rules.catalogue import CATALOGUE
from irforge.run.contests import Contests
from irforge.run.lockfile import LockFile
from irforge.run.outcome import Outcome
from irforge.run.ownership import Owner, check_cache, claim_cache, texts_in
from irforge.run.places import Places
from irforge.run.tasks import Task, tasks_of
from irforge.spec import selection
from irforge.spec.manifest.load import Manifest
from irforge.spec.manifest.model import resolve_path
from irforge.spec.settings import Settings

if TYPE_CHECKING:
    from irforge.engine.engine import Engine
    from irforge.engine.workers import Pool

MACHINE = Machine(targets.host, targets.units)
_THREADS_FOR_NETWORK = 48


class Build:
    def __init__(self, settings: Settings, *, content: dict[str, Any] | None = None, dry: bool = False) -> None:
        self.settings = settings
        self.manifest = Manifest(
            settings.manifest, CATALOGUE, device_config=settings.device_config, content=content, reading=self.reading
        )
        self.root = str(self.manifest.root)
        self.places = Places(self.manifest, settings)
        self.store = Store(self.places.store)
        self.has_manifest = content is None
        # A manifest made in Python has no file for its lock to stand beside.
        beside = settings.manifest.absolute() if content is None else self.places.state / settings.manifest.name
        self.lock = LockFile(beside.with_suffix(".lock"), self.places.state)
        self.tasks = tasks_of(self.select())
        self.jobs = settings.jobs or usable_cores()
        self.tuning = self.manifest.build.tuning if settings.tuning is None else settings.tuning
        self.remote = self._remote_url()
        self.remote_writable = (settings.remote_mode or self.manifest.build.remote_mode) == "read-write"
        if settings.scheduler and not (self.remote and self.remote_writable):
            raise ConfigError("scheduler= passes files through a shared store. Give a writable one with remote=URL.")
        self.take_cache(writing=not dry or bool(self.remote))
        self.selected: set[str] = set()
        """The names of the tasks that this run was asked for."""
        self.withheld: set[str] = set()
        """The tasks whose artifacts failed validation. The lock does not record them."""
        self.judged_early: dict[str, Outcome] = {}
        """How validations ended that ran ahead of their own tasks, to see if a failed artifact passes by now."""
        self.outcomes: dict[str, Outcome] = {}
        self.contests = Contests(self.outcomes)
        self.finished = Once[str, Any]()
        """The recorder of each task that has run, for the tasks that need it."""
        self.tell: Callable[[str], None] = lambda message: None
        """The function that shows progress and warnings which belong to no one task."""
        self.interrupted = False
        self.dry = dry
        self.pool: Pool | None = None
        """Warm workers that outlive this build."""
        self._engine = Once[None, "Engine"]()
        self._owner = Once[None, Owner]()
        self._hosts = Once[str, dict[str, Any]]()
        self._digests: dict[int, str] = {}

    @property
    def engine(self) -> "Engine":
        """The engine, which is made on first use, as a run with nothing to do never needs it."""
        return self._engine.get(None, self._start_engine)

    @property
    def owner(self) -> Owner:
        return self._owner.get(None, lambda: Owner(self.manifest, self.places, self.store, self.lock))

    def is_private(self, url: str) -> bool:
        """Tell whether a download holds data that is not shared, even where its labels or its model are asked for."""
        return not self.manifest.build.share_data and url in self._of_the_data

    @functools.cached_property
    def _of_the_data(self) -> set[str]:
        tables = [(model.table.validate, model.table.calibration) for model in self.manifest.models.values()]
        return set(texts_in(msgspec.to_builtins(tables)))

    def take_cache(self, *, writing: bool) -> None:
        check_cache(self.places)
        if writing:
            claim_cache(self.places)

    @property
    def threads(self) -> int:
        """The number of tasks in flight. Those that wait for the network need no core."""
        return max(self.jobs, _THREADS_FOR_NETWORK) if self.remote else self.jobs

    def select(self) -> list[selection.Chosen]:
        return selection.select(self.manifest, self.settings)

    def located(self, path: Path) -> Path:
        """Return where a file that the manifest names is. It differs only for a revision that is compared."""
        return path

    def lasting(self, path: str) -> str:
        """Return the path under which to remember a file's hash."""
        return path

    def reading(self, path: Path) -> None:
        """Hear of the manifest, and of each file of settings that it names, before that is read."""

    def saw(self, watched: dict[str, str]) -> None:
        """Hear of the probes of each task, whether it was up to date, ran or failed."""

    def host(self, kind: str) -> dict[str, Any]:
        """Return the facts of the machine that does the work for this kind of device."""

        def read() -> dict[str, Any]:
            cluster = self.engine.cluster if self.settings.scheduler else None
            return (cluster and cluster.facts(kind)) or targets.host(kind)

        return self._hosts.get(kind, read)

    def fingerprint(self, task: Task) -> str:
        """Return a hash of all in the manifest, the variables and irforge itself that could bear on a task."""
        involved = [task.target] if task.target else [other.target for other in task.earlier]  # Those that it gathers.
        return self._common + "".join(map(self._digest, (task.model, *involved))) + str(task.unlisted)

    def close(self) -> None:
        for owner in self._owner.values():
            owner.save()
        for engine in self._engine.values():
            engine.close(interrupted=self.interrupted)
        self._engine.forget(None)

    @functools.cached_property
    def _common(self) -> str:
        paths = [self.places.converted, self.places.compiled, self.settings.extensions or ""]
        parts = [self.manifest.toolchains, self.manifest.build.limits, self.tuning, self.remote, self.remote_writable]
        parts.append(self.manifest.build.share_data)
        return digest_of([installation_stamp(), [self.places.relative(path) for path in paths], parts])[:16]

    def _digest(self, part: object) -> str:
        if id(part) not in self._digests:
            self._digests[id(part)] = digest_of(part)[:16]
        return self._digests[id(part)]

    def _remote_url(self) -> str | None:
        url = self.manifest.build.remote if self.settings.remote is None else self.settings.remote
        return str(resolve_path(Path(self.root), url)) if url and "://" not in url else url or None

    def _start_engine(self) -> "Engine":
        from irforge.engine.engine import Engine
        from irforge.engine.hashes import Hashes
        from irforge.engine.toolchains.manager import Toolchains

        def tell(message: str) -> None:
            self.tell(message)

        build, remote, cluster = self.manifest.build, None, None
        if self.remote:
            from irforge.engine.store.remote import Remote

            writable = self.remote_writable and not self.dry
            remote = Remote(self.remote, self.store, writable=writable, timeout=build.remote_timeout, warn=tell)
        if self.settings.scheduler:
            from irforge.engine.cluster import Cluster

            cluster = Cluster(self.settings.scheduler, self.manifest.toolchains, build.remote_timeout, MACHINE)
        return Engine(
            self.store,
            Toolchains(self.manifest.root, self.manifest.toolchains, tell),
            Hashes(self.places.state / "hashes.sqlite"),
            MACHINE,
            jobs=self.jobs,
            memory=build.memory_mb and build.memory_mb << 20,
            remote=remote,
            cluster=cluster,
            dry=self.dry,
            pool=self.pool,
            share_data=build.share_data,
        )
