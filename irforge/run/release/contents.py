"""Finds the files of a release. Artifacts come from the store, so an edit of an output folder cannot reach a bundle."""

import glob
import re
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from irforge.base.errors import TaskError
from irforge.base.files import stays_inside
from irforge.engine.action import File
from irforge.rules import building
from irforge.rules.products import Ir
from irforge.run.build import Build
from irforge.run.performing import evaluate
from irforge.run.recorder import Recorder
from irforge.run.results.entries import Entry
from irforge.run.works import Work
from irforge.spec.manifest.model import Deployment, resolve_path
from irforge.stages import compile as compiling

Contents = dict[str, File | bytes]

_LICENCE = re.compile(r"(licen[cs]e|copying|notice)([-_.].*)?(?<!\.py)", re.IGNORECASE)


class Shipped(NamedTuple):
    """An artifact in a bundle. Names are relative to its model's folder."""

    entry: Entry
    work: Work
    files: Contents
    sidecar: dict[str, Any]
    labels: dict[str, File]
    licences: dict[str, File]
    unmeasured: bool
    """Its optional data set was absent, so it was validated on seeded inputs."""
    notes: list[str]


def _licences_in(task: Recorder, folder: Path) -> dict[str, File]:
    names = (name for name in task.siblings(folder / "any") if _LICENCE.fullmatch(name) and (folder / name).is_file())
    return {name: task.file(folder / name, "license_file") for name in names}


def _licences(task: Recorder) -> dict[str, File]:
    """The one that the manifest names, or else those that lie beside the source."""
    model = task.work.model
    if model.table.license_file:
        path = task.locate(model.table.license_file, "license_file")
        return {f"LICENSE{path.suffix}": task.file(path, "license_file")}
    source = task.locate(next(iter(model.sources.values())), "")
    folder = source if source.is_dir() else source.parent
    return {} if folder == task.build.manifest.root else _licences_in(task, folder)


def _sidecar(task: Recorder, ir: Ir, entry: Entry, files: dict[str, File], labels: str | None) -> dict[str, Any]:
    """The one beside the blob, with the names that the files have here, and with the verdict."""
    variant = task.work.variant
    assert isinstance(variant, Deployment)
    described = compiling.description(task, variant, ir, task.made.product.artifact, entry.model)
    described["hashes"]["files"] = {name: file.digest for name, file in files.items()}
    verdict = {"evidence": entry.evidence, "metrics": entry.metrics, "source_metrics": entry.source_metrics}
    return described | {"labels": labels, "validation": {"passed": entry.verdict == "passed" or None, **verdict}}


def _as_placed(task: Recorder, files: dict[str, File]) -> dict[str, File]:
    """A task stays up to date while its outputs are whole, whatever has become of the store's copies."""
    paths = {file.digest: path for path, file in task.outputs.items() if isinstance(file, File) and path.is_file()}
    return {
        name: msgspec.structs.replace(file, path=str(paths[file.digest])) if file.digest in paths else file
        for name, file in files.items()
    }


def _notes(build: Build, work: Work) -> list[str]:
    """Return the notes of an artifact's tasks, but for those that point to a file of this build."""
    names = [*(earlier.name for earlier in work.earlier), work.name, f"validate:{work.name.partition(':')[2]}"]
    outcomes = [build.outcomes[name] for name in names if name in build.outcomes]
    notes = (note for one in outcomes for note in one.notes if not any(path in note for path in one.outputs))
    return list(dict.fromkeys(notes))


def shipped(build: Build, work: Work, entry: Entry) -> Shipped:
    """`work` compiles it."""
    outcome, task = evaluate(build, work)
    if not (outcome.artifact and entry.artifact and outcome.artifact.files == entry.artifact.files):
        cause = outcome.reason if outcome.status == "failed" else "It has changed since it was validated. Try again."
        raise TaskError(f"{work.name}: {cause}")
    assert work.target
    ir, artifact = task.made.product
    folder, own = f"{entry.precision}/{work.target.folder}", _as_placed(task, artifact.files)
    as_ir = ir if ir.format == "IR" else building.in_format(task, work.variant) if build.manifest.release.ir else None
    converted = {Path(name).suffix: file for name, file in as_ir.files.items()} if as_ir else {}
    portable = _as_placed(task.earlier("convert") if task.follows("convert") else task, converted)
    named = {entry.model + suffix: file for suffix, file in (own or portable).items()}
    files: Contents = {f"{folder}/{name}": file for name, file in named.items()}
    if own and build.manifest.release.ir:
        files |= {f"{folder}/ir/{entry.model}{suffix}": file for suffix, file in portable.items()}
    labels = {}
    if spec := work.model.table.labels:
        path = task.locate(spec, "labels")
        labels[f"{folder}/labels{path.suffix.lower()}"] = task.file(path, "labels")
    sidecar = _sidecar(task, ir, entry, named, next((Path(name).name for name in labels), None))
    files[f"{folder}/{entry.model}.json"] = msgspec.json.format(msgspec.json.encode(sidecar)) + b"\n"
    unmeasured = bool(work.model.validate.accuracy_checker) and not entry.quality.keys() - {"matching"}
    unmeasured &= entry.verdict == "passed"
    return Shipped(entry, work, files, sidecar, labels, _licences(task), unmeasured, _notes(build, work))


def of_the_project(task: Recorder) -> dict[str, File]:
    """Its licences, and what `release.files` names."""
    manifest = task.build.manifest
    found = _licences_in(task, manifest.root)
    for pattern in manifest.release.files:
        where = manifest.locate(["release", "files"])[0]
        relative = task.label(resolve_path(manifest.root, pattern))
        if not stays_inside(relative):
            raise TaskError(f'{where}: release.files has "{pattern}", which is outside the project. Copy it in.')
        exact = (manifest.root / relative).exists()
        if not (names := [relative] if exact else glob.glob(relative, root_dir=manifest.root, recursive=True)):
            raise TaskError(f'{where}: release.files has "{pattern}", which matches nothing. Correct it.')
        cache = task.build.places.cache  # It holds samples, and earlier bundles.
        for path in (manifest.root / name for name in names if not (manifest.root / name).is_relative_to(cache)):
            files = (file for file in task.tree(path, "").values() if not Path(str(file.path)).is_relative_to(cache))
            found |= {f"files/{task.label(str(file.path))}": file for file in files}
    return found
