"""Lays out projects, builds them with an irforge executable, and reads the verdicts from last-run.json."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any, Literal, NamedTuple

import tomlkit

from benchmarks.harness import JOBS
from tests.project import CORPUS, Project, sha256

TARGETS = ("CPU", "MYRIAD")
_HEAD = {"build": {"targets": TARGETS}, "targets": {"MYRIAD": {"shaves": 6}}}
_NOTHING = re.compile(r"compare[sd] nothing|nothing (was|is|could be) (really )?compared", re.IGNORECASE)

Tables = dict[str, dict[str, Any]]


class Verdict(NamedTuple):
    outcome: Literal["pass", "fail", "no verdict"]
    reason: str


def _verdict(task: dict[str, Any], tasks: list[dict[str, Any]], slips: bool) -> Verdict:
    reason = task.get("reason") or ""
    steps = [t for t in tasks if t["model"] == task["model"] and t["target"] in (None, task["target"])]
    if slips and any(t["status"] == "failed" and not t.get("blameless") for t in steps):
        return Verdict("fail", reason)
    if task["status"] == "skipped":
        earlier = next((t for t in steps if t["status"] == "failed" and t["step"] != "validate"), None)
        return Verdict("no verdict", f"{earlier['step']} fails: {earlier['reason']}" if earlier else reason)
    if task["status"] == "failed":
        return Verdict("no verdict" if _NOTHING.search(reason) or task.get("evidence") == "none" else "fail", reason)
    said = " ".join([reason, *(task.get("notes") or ())])
    return (
        Verdict("no verdict", said) if task.get("evidence") == "none" or _NOTHING.search(said) else Verdict("pass", "")
    )


def _link(link: Path, target: Path) -> None:
    link.parent.mkdir(parents=True, exist_ok=True)
    link.unlink(missing_ok=True)
    link.symlink_to(target)


def lay_out(folder: Path, tables: Tables, data: Path) -> Project:
    project = Project(folder).manifest(tomlkit.dumps(_HEAD | {"models": tables}))
    for name, target in (("c", CORPUS), ("faults", CORPUS.parent / "faults"), ("data", data)):
        _link(project / name, target.absolute())
    return project


def inherit(project: Project, sound: Project, faulty: dict[str, Path], precision: str = "FP16") -> None:
    """Gives the project all that the sound one has built, but with these IRs as its models' conversions."""
    _link(project / "cache/store/objects", sound / "cache/store/objects")
    shutil.copytree(sound / "cache/store/actions", project / "cache/store/actions", dirs_exist_ok=True)
    shutil.copy(sound / "cache/store/FORMAT", project / "cache/store")
    project.substitute({sound.ir(name, precision): xml for name, xml in faulty.items()})


def check_planted(project: Project, faulty: dict[str, Path], precision: str = "FP16") -> None:
    for name, xml in faulty.items():
        built = project.ir(name, precision)
        if any(sha256(built.with_suffix(suffix)) != sha256(xml.with_suffix(suffix)) for suffix in (".xml", ".bin")):
            raise SystemExit(f"{built} is not the IR that was planted.")


def build(irforge: Path, project: Project, jobs: int = JOBS, *, slips: bool = False) -> dict[tuple[str, str], Verdict]:
    """By model and target. Every verdict is passed anew, and the store saves the rest.

    `slips` are in the manifest, so they may be refused in any step, before anything is compared.
    """
    print(f"Building {project.root}", file=sys.stderr, flush=True)
    report, log = project / "cache/reports/last-run.json", project / "build.log"
    report.unlink(missing_ok=True)
    shutil.rmtree(project / "cache/state", ignore_errors=True)
    with log.open("w") as output:
        done = subprocess.run([irforge, f"jobs={jobs}"], cwd=project.root, stdout=output, stderr=output)
    if done.returncode not in (0, 1) or not report.exists():
        raise SystemExit(f"irforge ended with {done.returncode} in {project.root}:\n{log.read_text()[-2000:]}")
    tasks = json.loads(report.read_text())["tasks"]
    return {
        (t["model"].partition("@")[0], t["target"]): _verdict(t, tasks, slips) for t in tasks if t["step"] == "validate"
    }
