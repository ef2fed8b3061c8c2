"""Builds from Python."""

import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from irforge.base.errors import ConfigError, IrforgeError, suggest
from irforge.base.files import StrPath
from irforge.run.build import Build
from irforge.run.doit.loader import run_stages
from irforge.run.outcome import Outcome, Status
from irforge.spec.settings import Settings, check_names
from irforge.stages.table import STAGES, up_to
from irforge.ui.reports import ranking
from irforge.ui.reports.display import Display

__all__ = ["BuildFailed", "BuildResult", "ConfigError", "IrforgeError", "TaskResult", "build", "build_model"]

Step = Literal["convert", "compile", "validate"]


@dataclass(frozen=True)
class TaskResult:
    """An entry of last-run.json, with absolute paths."""

    step: str
    model: str
    precision: str
    target: str | None
    status: Status
    reason: str
    seconds: float
    outputs: tuple[Path, ...]
    evidence: str | None
    metrics: dict[str, float | None]
    notes: tuple[str, ...]
    ran_on: str | None = None
    winner_of: str | None = None
    """The model that this candidate has won for."""


@dataclass(frozen=True)
class BuildResult:
    tasks: tuple[TaskResult, ...]

    @property
    def ok(self) -> bool:
        return all(task.status != "failed" for task in self.tasks)

    def ir(self, model: str | None = None, precision: str | None = None) -> Path:
        """Return the path of the .xml. The arguments are needed only to tell several apart."""
        return self._only("convert", model, precision, None)

    def blob(self, model: str | None = None, precision: str | None = None, target: str | None = None) -> Path:
        return self._only("compile", model, precision, target)

    def _only(self, *wanted: str | None) -> Path:
        def fits(task: TaskResult, model: str | None) -> bool:
            pairs = zip(wanted, (task.step, model, task.precision, task.target), strict=True)
            return all(want is None or want.casefold() == (have or "").casefold() for want, have in pairs)

        matching = [
            task for task in self.tasks if task.outputs and (fits(task, task.model) or fits(task, task.winner_of))
        ]
        # A winner stands for its rivals, which are `model@candidate` or the model at another precision.
        won = {(task.winner_of, task.target) for task in matching}
        paths = [
            task.outputs[0]
            for task in matching
            if task.winner_of or not {(task.model, task.target), (task.model.rpartition("@")[0], task.target)} & won
        ]
        if len(paths) != 1:
            raise LookupError(f"{len(paths)} outputs match {[want for want in wanted if want]}; expected exactly one.")
        return paths[0]


class BuildFailed(IrforgeError):
    """The error for a build in which some model failed. `result` has every task, the others' outputs included."""

    def __init__(self, result: BuildResult) -> None:
        super().__init__(
            "\n".join(f"{task.step} {task.model}: {task.reason}" for task in result.tasks if task.status == "failed")
        )
        self.result = result


def _text(name: str, value: Any) -> str:
    if isinstance(value, list | tuple):
        return (";" if name == "target" else ",").join(map(str, value))
    return str(value)


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items() if item is not None}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _run(variables: dict[str, Any], content: dict[str, Any] | None, step: str, quiet: bool, check: bool) -> BuildResult:
    if step not in STAGES:
        raise ConfigError(f'"{step}" is no step. {suggest(step, STAGES)}')
    check_names(variables)
    texts = {name: _text(name, value) for name, value in variables.items() if value is not None}
    run = Build(Settings.parse(texts, Path.cwd()), content=content)
    run_stages(run, up_to(step), Display(run, None if quiet else sys.stdout))
    outcomes = [run.outcomes[task.name] for task in run.tasks if task.name in run.outcomes]
    winners = (choice.winner for choice in ranking.of(outcomes) if choice.winner)
    won = {(entry.name, entry.precision, target): entry.model for entry in winners for target in (entry.target, None)}

    def task_result(outcome: Outcome) -> TaskResult:
        same = ("step", "model", "precision", "target", "status", "reason", "seconds", "evidence", "ran_on")
        return TaskResult(
            **{name: getattr(outcome, name) for name in same},
            outputs=tuple(run.manifest.root / path for path in outcome.outputs),
            metrics=outcome.metrics or {},
            notes=tuple(outcome.notes),
            winner_of=won.get((outcome.model, outcome.precision, outcome.target)),
        )

    result = BuildResult(tuple(map(task_result, outcomes)))
    if check and not result.ok:
        raise BuildFailed(result)
    return result


def build(
    manifest: StrPath = "models.toml",
    *,
    step: Step = "validate",
    quiet: bool = True,
    check: bool = True,
    **variables: str | int | StrPath | Sequence[str] | None,
) -> BuildResult:
    """Build a manifest up to `step`. `variables` are those of the command line, such as `target="MYRIAD"`.

    Raises ConfigError for a wrong manifest or variable and, with `check`, BuildFailed if any model fails.
    """
    return _run({"manifest": os.fspath(manifest), **variables}, None, step, quiet, check)


def build_model(
    name: str = "model",
    *,
    target: str | dict[str, Any] = "CPU",
    directory: StrPath = ".",
    step: Step = "validate",
    quiet: bool = True,
    check: bool = True,
    **keys: Any,
) -> BuildResult:
    """Build one model, given by the keys that it would have in a manifest in `directory`.

    `target` is a device, or a table such as `{"name": "MYRIAD", "shaves": 6}`.
    """
    content = {"models": {name: _plain({"targets": [target], **keys})}}
    return _run({"manifest": Path(directory, "build_model.toml")}, content, step, quiet, check)
