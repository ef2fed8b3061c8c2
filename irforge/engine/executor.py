"""Performs an action on this machine: stage its inputs, run it in a worker, store its outputs."""

import contextlib
import json
import shutil
import signal
from collections.abc import Callable, Iterator
from pathlib import Path

import msgspec

from irforge import errors, hosts
from irforge.engine.action import Action, File
from irforge.engine.slots import Slots, claim_device, memory_estimate, usable_memory
from irforge.engine.workers import WorkerLost, Workers
from irforge.store.entry import Entry
from irforge.store.local import Store
from irforge.toolchains import table
from irforge.toolchains.manager import Toolchains

Stage = Callable[[File, Path], None]

_ERRORS = {"unreadable": errors.UnreadableModel, "unavailable": errors.Unavailable}
_CRASHES = (signal.SIGABRT, signal.SIGSEGV, signal.SIGFPE, signal.SIGILL)


class Executor:
    def __init__(self, store: Store, toolchains: Toolchains, jobs: int, memory: int | None) -> None:
        self._store = store
        self._toolchains = toolchains
        self._slots = Slots(jobs, memory or usable_memory() * 4 // 5)
        self._workers = Workers(toolchains)

    def execute(self, action: Action, stage: Stage, timeout: float, log: Path) -> Entry:
        for toolchain in (action.toolchain, *action.also_needs):
            self._toolchains.environment(toolchain)
        with (
            self._with_device(action) as action,
            self._slots.take(memory_estimate(action)),
            self._store.scratch() as folder,
        ):
            for name in ("in", "out", "tmp"):
                (folder / name).mkdir()
            for name, file in action.inputs.items():
                (folder / "in" / name).parent.mkdir(parents=True, exist_ok=True)
                stage(file, folder / "in" / name)
            try:
                self._run(action, folder, timeout, log)
            finally:
                with contextlib.suppress(OSError):
                    log.parent.mkdir(parents=True, exist_ok=True)
                    shutil.move(folder / "log", log)
            result = json.loads((folder / "result.json").read_bytes())
            if error := result.get("error"):
                raise _ERRORS.get(error["kind"], errors.TaskError)(error["message"], key=error["key"], log=str(log))
            outputs = sorted(path for path in (folder / "out").rglob("*") if path.is_file())
            files = {path.relative_to(folder / "out").as_posix(): self._store.take(path) for path in outputs}
            return Entry(files, result["data"])

    def close(self) -> None:
        self._workers.close()

    @contextlib.contextmanager
    def _with_device(self, action: Action) -> Iterator[Action]:
        if action.device is None:
            yield action
            return
        with claim_device(table.home() / "devices", hosts.units(action.device)) as unit:
            yield msgspec.structs.replace(action, options=action.options | {"unit": unit})

    def _run(self, action: Action, folder: Path, timeout: float, log: Path) -> None:
        try:
            try:
                outcome = self._workers.run(action, folder, timeout)
            except WorkerLost:
                shutil.rmtree(folder / "out")
                (folder / "out").mkdir()
                outcome = self._workers.run(action, folder, timeout)
        except WorkerLost:
            message = f"The {action.toolchain} toolchain's worker ended unexpectedly. `irforge doctor` checks it."
            raise errors.TaskError(message) from None
        except TimeoutError:
            message = f"{action.kind} passed its time-out of {timeout:g} s. Raise timeout if the model needs longer."
            raise errors.TaskError(message, log=str(log)) from None
        with contextlib.suppress(OSError), open(folder / "log", "a") as file:
            print(f"\n{action.kind}: exit status {outcome['status']}, peak {outcome['peak_kb'] >> 10} MB", file=file)
        if outcome["status"]:
            raise _crash(action, outcome["status"], folder / "log", str(log))


def _crash(action: Action, status: int, output: Path, log: str) -> errors.TaskError:
    lines = output.read_text(errors="replace").strip().splitlines()[:-1] if output.exists() else []
    last = next((f" Its last words: {line.strip()[:300]}" for line in reversed(lines) if line.strip()), "")
    if status > 0:
        advice = " Check that the disk is not full." if not lines or "space" in last else ""
        return errors.TaskError(f"{action.kind} ended with status {status}.{advice}{last}", log=log)
    if -status in _CRASHES:
        return errors.UnreadableModel(f"{action.kind} crashed with {signal.Signals(-status).name}.{last}", log=log)
    return errors.TaskError(f"{action.kind} was killed by signal {-status}. If memory ran out, lower jobs=.", log=log)
