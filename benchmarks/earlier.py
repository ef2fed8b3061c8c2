"""Runs this irforge and an earlier revision side by side, for time and peak memory.

Usage: python -m benchmarks.earlier REVISION [CASE...]

Both use the same toolchains. Run it on an otherwise idle machine.
"""

import argparse
import compileall
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks import builds, latency, sharing, warm, watching
from benchmarks.harness import DOIT, ROOT, Cost, call, installed_with, report
from benchmarks.verdicts.revisions import executable
from tests.project import Project

Rows = Iterator[tuple[str, Cost]]


def cold(folder: Path, current: bool) -> Rows:
    project = builds.sample_project(folder)
    for step in ("compile", "validate"):
        yield f"Cold `doit {step} target=MYRIAD`", builds._cold(project, step, "target=MYRIAD")


def idle(folder: Path, current: bool) -> Rows:
    yield "Nothing to do, 1,000 models", warm._nothing_to_do(warm._many(folder, 1000))


def edit(folder: Path, current: bool) -> Rows:
    by_doit = watching.by_doit(project := Project(folder), "MYRIAD")
    yield "One small model edited, to its verdict, by `doit`", by_doit
    yield "The same, with this irforge under `irforge watch`", watching.by_watch(project) if current else by_doit


def shared_store(folder: Path, current: bool) -> Rows:
    with sharing._filled(folder, 200) as (project, variables):
        variables |= warm._NO_TOOLCHAINS
        yield "Fresh runner on S3, 200 models", sharing._runner(project, variables, 3)
        host, _, port = variables["AWS_ENDPOINT_URL"].rpartition(":")
        with latency.delayed(int(port), 0.03) as slow:
            variables["AWS_ENDPOINT_URL"] = f"{host}:{slow}"
            yield "The same, 30 ms away", sharing._runner(project, variables, 3)


CASES: dict[str, Callable[[Path, bool], Rows]] = {case.__name__: case for case in (cold, idle, edit, shared_store)}


def _rows(name: str, doit: Path) -> dict[str, Cost]:
    with tempfile.TemporaryDirectory() as folder, installed_with(doit):
        return dict(CASES[name](Path(folder), doit == DOIT))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("revision")
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"any of: {', '.join(CASES)}")
    options = parser.parse_args()
    if unknown := set(options.cases) - set(CASES):
        parser.error(f"no such case: {', '.join(unknown)}")
    for package in ("irforge", "converters"):
        compileall.compile_dir(ROOT / package, quiet=1)
    with tempfile.TemporaryDirectory() as scratch:
        program, _ = executable(options.revision, Path(scratch))
        call([program.with_name("pip"), "install", "--quiet", "irforge[s3]"], Path(scratch))
        print("| Case | irforge | Against | Theirs | Result |\n|---|---|---|---|---|")
        for name in options.cases or CASES:
            earlier = _rows(name, program.with_name("doit"))
            for title, ours in _rows(name, DOIT).items():
                theirs = earlier[title]
                memory = f", in {ours.megabytes / theirs.megabytes:.2f}x the memory" if theirs.megabytes else ""
                report(title, ours, options.revision, theirs, f"{theirs.seconds / ours.seconds:.1f}x faster{memory}")


if __name__ == "__main__":
    main()
