"""Builds with little or nothing to do."""

import os
import shutil
from pathlib import Path

from benchmarks import builds, stock
from benchmarks.harness import DOIT, Cost, call, faster, irforge, median, within
from tests import networks
from tests.project import Project

_NO_TOOLCHAINS = {"IRFORGE_TOOLCHAINS": "/proc/nowhere"}


def _many(folder: Path, count: int, *, distinct: bool = False) -> Path:
    """Each model has a file of its own. Unless they are `distinct`, the store spares the set-up most of its work."""
    for index in range(count):
        networks.convnet(folder / f"models/m{index}.onnx", index if distinct else 0)
    entries = "".join(f'[models.m{index}]\nonnx_model = "models/m{index}.onnx"\n' for index in range(count))
    return Project(folder).manifest(f'[build]\ntargets = ["MYRIAD"]\n{entries}').root


def _nothing_to_do(project: Path, *arguments: str) -> Cost:
    for _ in range(2):
        irforge(project, *arguments)
    return median(lambda: irforge(project, *arguments, **_NO_TOOLCHAINS), 7, every=0.05)


def hundred_tasks(folder: Path) -> None:
    project, other = _many(folder / "irforge", 50), Project(folder / "dvc")
    stages = "".join(f"  s{n}:\n    cmd: cp in{n} out{n}\n    deps: [in{n}]\n    outs: [out{n}]\n" for n in range(100))
    other.write("dvc.yaml", f"stages:\n{stages}")
    for index in range(100):
        other.write(f"in{index}", str(index))
    variables = os.environ | {"DVC_NO_ANALYTICS": "1", "CI": "true"}  # The second stops its check for updates.
    for arguments in (["init", "--no-scm"], ["repro"]):
        call([stock.dvc(), *arguments], other.root, variables)
    theirs = median(lambda: call([stock.dvc(), "repro"], other.root, variables), 5)
    faster("Nothing to do, 100 tasks", _nothing_to_do(project, "compile"), "`dvc repro`", theirs, 6)


def thousand_models(folder: Path) -> None:
    project, other = _many(folder / "irforge", 1000), Project(folder / "doit")
    tasks = 'for n in range(3000):\n        yield {"name": str(n), "actions": [lambda: None], "uptodate": [True]}'
    other.write("dodo.py", f"def task_empty():\n    {tasks}\n")
    theirs = median(lambda: call([DOIT], other.root), 7, every=0.05)
    within("Nothing to do, 1,000 models (3,000 tasks)", _nothing_to_do(project), "doit, 3,000 empty tasks", theirs, 2)


def _restoring(title: str, project: Path, step: str) -> None:
    arguments = (step, "target=MYRIAD")
    start_up = _nothing_to_do(project, *arguments)
    outputs = [path for path in (project / "cache/ir", project / "cache/blobs") if path.exists()]
    copy = project / "copy"

    def forget() -> None:
        for path in (*outputs, project / "cache/state"):
            shutil.rmtree(path)

    def empty() -> None:
        shutil.rmtree(copy, ignore_errors=True)
        copy.mkdir()

    copying = median(lambda: call(["cp", "-r", *outputs, copy], project), 5, empty)
    ours = median(lambda: irforge(project, *arguments, **_NO_TOOLCHAINS), 5, forget)
    allowed = Cost(2 * copying.seconds + start_up.seconds, 0)
    within(f"Fresh checkout with a full store, {title} models", ours, "2x `cp -r`, plus start-up", allowed, 1)


def fresh_checkout(folder: Path) -> None:
    """No output and no record of an earlier run, but a full store. Start-up is a run with nothing to do."""
    _restoring("sample", builds.sample_project(folder / "sample"), "compile")
    (folder / "large").mkdir()
    _restoring("two 100 MB", builds.large_models(folder / "large"), "convert")
