"""The inner loop: one small model is edited, and its verdict awaited."""

import itertools
import statistics
import time
from collections.abc import Callable
from pathlib import Path

from benchmarks.harness import JOBS, Cost, faster, irforge
from tests import networks
from tests.project import Project
from tests.watching import watching

_SEEDS = itertools.count(1)


def _edits(project: Project, verdict: Callable[[], object]) -> Cost:
    """Each edit has new weights, so no store holds any of its results."""
    seconds = []
    for _ in range(7):
        content = networks.convnet(project / "next.onnx", next(_SEEDS)).read_bytes()
        time.sleep(0.5)
        start = time.perf_counter()
        (project / "m.onnx").write_bytes(content)
        verdict()
        seconds.append(time.perf_counter() - start)
    return Cost(statistics.median(seconds), 0)


def by_doit(project: Project, target: str) -> Cost:
    networks.convnet(project / "m.onnx")
    project.manifest(f'[models.m]\nonnx_model = "m.onnx"\ntargets = ["{target}"]')
    irforge(project.root)
    return _edits(project, lambda: irforge(project.root))


def by_watch(project: Project) -> Cost:
    with watching(project, f"jobs={JOBS}") as watch:

        def verdict() -> None:
            assert "3 built" in watch.round()

        watch.round()
        return _edits(project, verdict)


def watch(folder: Path) -> None:
    for target in ("MYRIAD", "CPU"):
        theirs = by_doit(project := Project(folder / target), target)
        title = f"One small model edited, to its verdict on {target}, under `irforge watch`"
        faster(title, by_watch(project), "`doit`", theirs, 5)
