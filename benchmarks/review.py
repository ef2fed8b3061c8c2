"""`irforge diff` against the build of the change that it reviews."""

import itertools
import json
import os
import shutil
from collections.abc import Callable
from pathlib import Path

from benchmarks.harness import DOIT, JOBS, call, irforge, median, within
from benchmarks.warm import _many
from tests import networks
from tests.repositories import commit

_MODELS = 200


def diff(folder: Path) -> None:
    """The store holds all of main. Each run meets a change that none has seen, so `diff` has to build it too."""
    project, shared = _many(folder / "project", _MODELS, distinct=True), str(folder / "store")
    (project / ".gitignore").write_text("cache\n")
    irforge(project, IRFORGE_REMOTE=shared)
    commit(project)
    seeds = itertools.count(10**6)

    def change() -> None:
        networks.convnet(project / "models/m0.onnx", next(seeds))

    def start_empty() -> None:
        change()
        shutil.rmtree(project / "cache")

    def review(variables: dict[str, str]) -> None:
        call(
            [DOIT.with_name("irforge"), "diff", "main", "--accept", "m0:moved", f"jobs={JOBS}"],
            project,
            os.environ | variables,
        )

    def compare(where: str, before: Callable[[], None], runs: int, **variables: str) -> None:
        sides = (lambda: irforge(project, **variables), lambda: review(variables))
        turns = [[median(side, 1, before) for side in sides] for _ in range(runs)]  # In turn, so both meet one load.
        theirs, ours = (sorted(costs)[runs // 2] for costs in zip(*turns, strict=True))
        rows = json.loads((project / "cache/reports/diff.json").read_text())["artifacts"]
        changed = [row for row in rows if row["status"] != "unchanged"]
        assert len(rows) == _MODELS and [bool(row["moved"]) for row in changed] == [True], changed
        within(f"`irforge diff main`, {_MODELS} models, one changed, {where}", ours, "`doit`", theirs, 2)

    compare("in a built checkout", change, 7)
    compare("on a fresh runner", start_empty, 5, IRFORGE_REMOTE=shared, IRFORGE_REMOTE_MODE="read-only")
