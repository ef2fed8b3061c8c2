"""Builds that go through a shared store: fresh runners on S3, and a Dask cluster."""

import contextlib
import os
import re
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks import latency
from benchmarks.harness import JOBS, Cost, call, irforge, measure, median, report, within
from benchmarks.warm import _NO_TOOLCHAINS, _many
from tests import networks, servers

_DOWNLOAD = """
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from obstore.store import S3Store
store = S3Store("store", prefix="benchmark", client_options={"allow_http": True})
def fetch(name):
    Path("copy", name).parent.mkdir(parents=True, exist_ok=True)
    Path("copy", name).write_bytes(store.get(name).bytes())
list(ThreadPoolExecutor(32).map(fetch, open("names").read().split()))
"""


@contextlib.contextmanager
def _filled(folder: Path, count: int) -> Iterator[tuple[Path, dict[str, str]]]:
    (folder / "s3").mkdir()
    with servers.s3(folder / "s3") as variables:
        variables |= {"IRFORGE_REMOTE": "s3://store/benchmark"}
        irforge(project := _many(folder / "project", count, distinct=True), "compile", **variables)
        yield project, variables


def _runner(project: Path, variables: dict[str, str], runs: int) -> Cost:
    """It has the sources and nothing else."""
    return median(lambda: irforge(project, "compile", **variables), runs, lambda: shutil.rmtree(project / "cache"))


def _restoring(title: str, project: Path, variables: dict[str, str]) -> None:
    ours = _runner(project, variables | _NO_TOOLCHAINS, 5)
    store = project / "cache/store"
    (project / "names").write_text("\n".join(str(path.relative_to(store)) for path in store.glob("[ao]*/*/*")))
    theirs = median(
        lambda: call([sys.executable, "-c", _DOWNLOAD], project, os.environ | variables),
        3,
        lambda: shutil.rmtree(project / "copy", ignore_errors=True),
    )
    within(title, ours, "The same files, in parallel with obstore", theirs, 3)


def shared_store(folder: Path) -> None:
    """S3 on loopback, and then with 30 ms added to each round trip."""
    with _filled(folder, 200) as (project, variables):
        _restoring("Fresh runner on S3, 200 models", project, variables)
        host, _, port = variables["AWS_ENDPOINT_URL"].rpartition(":")
        with latency.delayed(int(port), 0.03) as slow:
            _restoring("The same, 30 ms away", project, variables | {"AWS_ENDPOINT_URL": f"{host}:{slow}"})


def shared_store_growth(folder: Path) -> None:
    with _filled(folder, 2000) as (project, variables):
        costs, whole = {}, (project / "models.toml").read_text()
        for count in (2000, 200):
            (project / "models.toml").write_text(whole.partition(f"[models.m{count}]")[0])
            costs[count] = _runner(project, variables | _NO_TOOLCHAINS, 3)
        within("Fresh runner on S3, 2,000 models", costs[2000], "200 models", costs[200], 10)
        networks.convnet(project / "models/m0.onnx", 10**6)
        changed = _runner(project, variables | {"IRFORGE_REMOTE_MODE": "read-only"}, 3)
        more = f"{changed.seconds - costs[200].seconds:+.1f} s"
        report("Fresh runner on S3, 200 models, one changed", changed, "none changed", costs[200], more)


@contextlib.contextmanager
def _cluster(folder: Path, workers: int) -> Iterator[str]:
    """A scheduler and workers of one thread, each a process of its own. Yields its address."""
    home = folder / f"cluster-{workers}"
    with servers.dask(home, [f"worker-{number}" for number in range(workers)]) as (client, _):
        yield client.scheduler.address


def _actions(project: Path) -> list[int]:
    """The milliseconds of CPU that each took, by its log."""
    logs = (path.read_text() for path in project.glob("cache/logs/*/*.log"))
    return [int(ms) for log in logs for ms in re.findall(r"(\d+) ms of CPU", log)]


def cluster(folder: Path) -> None:
    """A cold build of 100 distinct models. All the workers are on this machine, so they gain nothing past its cores."""
    project = _many(folder / "project", 100, distinct=True)
    irforge(project, "compile", "model=m0")

    def cold(*arguments: str, **variables: str) -> Cost:
        shutil.rmtree(project / "cache")
        return measure(lambda: irforge(project, "compile", *arguments, **variables))

    first = 0.0
    for workers in sorted({1, 2, JOBS}):
        local = cold(f"jobs={workers}")
        with _cluster(folder, workers) as address:
            ours = cold(f"scheduler={address}", f"remote={folder}/shared{workers}", **_NO_TOOLCHAINS)
        first, actions = first or ours.seconds, _actions(project)
        each, more = (1000 * workers * s / len(actions) for s in (ours.seconds, ours.seconds - local.seconds))
        verdict = (
            f"{first / ours.seconds:.2f}x one worker's speed. Each of {len(actions)} actions holds a worker for "
            f"{each:.0f} ms: {sum(actions) / len(actions):.0f} of its own CPU, and {more:+.0f} against no cluster"
        )
        title = f"Cold compile of 100 models, Dask workers: {workers}"
        report(title, Cost(ours.seconds, 0), f"No cluster, jobs={workers}", local, verdict)
