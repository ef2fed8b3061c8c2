"""Puts the sound and the faulty models before one irforge."""

import io
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import chain, product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks.harness import JOBS
from benchmarks.verdicts import builds, faults, outputs, predictions, slips
from benchmarks.verdicts.builds import Verdict
from benchmarks.verdicts.models import CLASSIFYING, QUANTISED_ALREADY, SLOW_ON_MYRIAD, Model

_BUILDS = 2  # At once. Each keeps its own frameworks in memory.
_FP32 = {"precisions": ["FP32"], "targets": ["CPU"]}
_INT8 = {"precisions": ["INT8"], "targets": ["CPU"]}
PLACES = {"FP16": ("", "FP16"), "before-INT8": ("-fp32", "FP32"), "INT8": ("-nncf", "INT8")}
"""Where a fault is planted: the IR of the sound model with this suffix, at this precision."""


class Sound(NamedTuple):
    model: str
    """In the manifest: `name`, `name-seeded`, `name-fp32`, `name-seeded-fp32` or `name-nncf`."""
    target: str
    verdict: Verdict
    project: Path


class Fault(NamedTuple):
    model: str
    target: str
    verdict: Verdict
    project: Path
    place: str
    kind: str
    site: str
    change: str | None
    """To the predictions."""
    error: str


class Trial:
    def __init__(self, irforge: Path, folder: Path, models: list[Model], *, slow: bool) -> None:
        """What does not depend on the revision is kept beside `folder`."""
        self.irforge, self.folder, self.models = irforge, folder, models
        self.cpu_only = set() if slow else SLOW_ON_MYRIAD
        self.data = folder.parent / "data"
        self.data.mkdir(parents=True, exist_ok=True)
        tables: builds.Tables = {}
        for model in models:
            self._write_samples(model)
            for name, table in ((model.name, self._with_data(model)), (f"{model.name}-seeded", self._table(model))):
                tables |= {name: table, f"{name}-fp32": table | _FP32}
            if model.name not in QUANTISED_ALREADY:
                tables[f"{model.name}-nncf"] = self._in_int8(model)
        self.project = builds.lay_out(folder / "sound", tables, self.data)

    def sound(self) -> list[Sound]:
        verdicts = builds.build(self.irforge, self.project)
        return [Sound(*case, verdict, self.project.root) for case, verdict in verdicts.items()]

    def faulty(self, places: list[str], kinds: list[str], sites: int) -> list[Fault]:
        """After `sound`. Whole builds run side by side, as each pauses all its other work to time a model."""
        planted = [kind for kind in kinds if kind in faults.KINDS]
        rounds = [partial(self._round, *case) for case in product(places, planted, range(sites))]
        rounds += [partial(self._slip, kind) for kind in kinds if kind in slips.SLIPS and sites]
        width = max(1, min(len(rounds), JOBS, _BUILDS))
        with ThreadPoolExecutor(width) as pool:
            return list(chain(*pool.map(lambda one: list(one(jobs=JOBS // width)), rounds)))

    def _outputs(self, irs: list[tuple[Model, Path]]) -> Iterator[predictions.Outputs]:
        runs = [outputs.Job(xml, self._samples(model), model.state) for model, xml in irs]
        return map(outputs.load, outputs.compute(runs, self.folder.parent / "outputs"))

    def _faulty_table(self, model: Model, place: str, kind: str) -> dict[str, Any]:
        if place == "FP16":
            return self._with_data(model)
        table = self._in_int8(model)
        if kind == "negated-head":  # A metric that reads one output, and cannot fail, must excuse none.
            first = self.project.sidecar(f"{model.name}-fp32", "CPU", "FP32")["outputs"][0]["name"]
            table["validate"] |= {"metrics": [{"type": "cosine", "min": -1}]}
            table["adapter"] = {"type": "raw", "output": first}
        return table

    def _round(self, place: str, kind: str, index: int, jobs: int) -> Iterator[Fault]:
        """One project has this kind's site of this index, in every model that has one."""
        folder, (suffix, precision) = self.folder / f"{place}-{kind}-{index + 1}", PLACES[place]
        planted, sites, models, irs = {}, {}, [], []
        for model in self.models:
            if place != "FP16" and not self.project.ir(f"{model.name}-nncf", "INT8").exists():
                continue
            sound, xml = self.project.ir(name := model.name + suffix, precision), folder / f"planted/{model.name}.xml"
            spread, state = float(np.load(self._samples(model)).std()), {*model.state, *model.state.values()}
            if sound.exists() and (site := faults.plant(sound, xml, kind, index, spread, state)):
                planted[name], sites[name] = xml, site
                models.append(model)
                irs += [(model, sound), (model, xml)]
        if not models:
            return
        results = self._outputs(irs)
        tables = {model.name + suffix: self._faulty_table(model, place, kind) for model in models}
        project = builds.lay_out(folder, tables, self.data)
        builds.inherit(project, self.project, planted, precision)
        verdicts = builds.build(self.irforge, project, jobs)
        builds.check_planted(project, {} if precision == "FP32" else planted, precision)
        for model, name in zip(models, tables, strict=True):
            both = next(results), next(results)
            effect = predictions.change(model.rule, *both), predictions.largest_error(*both)
            sound_name = model.name + "-nncf" * (place != "FP16")
            for target in tables[name].get("targets", builds.TARGETS):
                yield Fault(sound_name, target, verdicts[name, target], folder, place, kind, sites[name], *effect)

    def _slip(self, kind: str, jobs: int) -> Iterator[Fault]:
        folder, classifiers = self.folder / kind, [model for model in self.models if model.rule in CLASSIFYING]
        scores = self._outputs([(model, self.project.ir(f"{model.name}-fp32", "FP32")) for model in classifiers])
        classes = {model.name: predictions.top_classes(given) for model, given in zip(classifiers, scores, strict=True)}
        tables = {}
        for model in self.models:
            samples = np.load(self._samples(model))
            setting = slips.Setting(model.name, self._with_data(model), samples, classes.get(model.name), folder)
            if table := slips.SLIPS[kind](setting):
                tables[model.name] = table
        if tables:
            builds.inherit(project := builds.lay_out(folder, tables, self.data), self.project, {})
            for (name, target), verdict in builds.build(self.irforge, project, jobs, slips=True).items():
                yield Fault(name, target, verdict, folder, "manifest", kind, "its table", "a slip", "")

    def _samples(self, model: Model) -> Path:
        return self.data / f"{model.name}.npy"

    def _table(self, model: Model) -> dict[str, Any]:
        return model.table | ({"targets": ["CPU"]} if model.name in self.cpu_only else {})

    def _with_data(self, model: Model) -> dict[str, Any]:
        return self._table(model) | {"validate": {"data": f"data/{model.name}.npy"}}

    def _in_int8(self, model: Model) -> dict[str, Any]:
        """It calibrates on the mirror images of its pictures, on its sequence backwards, or on a part of its data."""
        mirrored = self.data / f"{model.name}-mirrored.npy"
        calibration = {"calibration": f"data/{mirrored.name}"} if mirrored.exists() else {}
        return self._with_data(model) | _INT8 | calibration

    def _write_samples(self, model: Model) -> None:
        """Only if they differ, as another revision's build may be reading them."""
        files = {self._samples(model): (samples := model.samples())}
        if samples.ndim == 4 or model.state:
            axis = 0 if model.state else 2 if samples.shape[3] < 4 else 3
            files[self.data / f"{model.name}-mirrored.npy"] = np.flip(samples, axis)
        for file, array in files.items():
            np.save(buffer := io.BytesIO(), np.ascontiguousarray(array))
            if not file.exists() or file.read_bytes() != buffer.getvalue():
                file.write_bytes(buffer.getvalue())
