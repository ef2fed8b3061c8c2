"""Puts the sound and the faulty models before one irforge."""

import io
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks.harness import JOBS
from benchmarks.verdicts import builds, faults, outputs, predictions
from benchmarks.verdicts.builds import Verdict
from benchmarks.verdicts.models import SLOW_ON_MYRIAD, Model

_BUILDS = 2  # At once. Each keeps its own frameworks in memory.
_FP32 = {"precisions": ["FP32"], "targets": ["CPU"]}


class Sound(NamedTuple):
    model: str
    """In the manifest: `name`, `name-seeded`, `name-fp32` or `name-seeded-fp32`."""
    target: str
    verdict: Verdict
    project: Path


class Fault(NamedTuple):
    model: str
    target: str
    verdict: Verdict
    project: Path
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
        self.project = builds.lay_out(folder / "sound", tables, self.data)

    def sound(self) -> list[Sound]:
        verdicts = builds.build(self.irforge, self.project)
        return [Sound(*case, verdict, self.project.root) for case, verdict in verdicts.items()]

    def faulty(self, kinds: list[str], sites: int) -> list[Fault]:
        """After `sound`. Whole builds run side by side, as each pauses all its other work to time a model."""
        rounds = [(kind, index) for index in range(sites) for kind in kinds]
        width = max(1, min(len(rounds), JOBS, _BUILDS))
        with ThreadPoolExecutor(width) as pool:
            return list(chain(*pool.map(lambda case: list(self._round(*case, jobs=JOBS // width)), rounds)))

    def _round(self, kind: str, index: int, jobs: int) -> Iterator[Fault]:
        """One project has this kind's site of this index, in every model that has one."""
        folder = self.folder / f"{kind}-{index + 1}"
        planted, sites, models = {}, {}, []
        for model in self.models:
            sound, xml = self.project.ir(model.name), folder / f"planted/{model.name}.xml"
            spread, state = float(np.load(self._samples(model)).std()), {*model.state, *model.state.values()}
            if sound.exists() and (site := faults.plant(sound, xml, kind, index, spread, state)):
                planted[model.name], sites[model.name] = xml, site
                models.append(model)
        if not models:
            return
        irs = [(model, xml) for model in models for xml in (self.project.ir(model.name), planted[model.name])]
        runs = [outputs.Job(xml, self._samples(model), model.state) for model, xml in irs]
        results = map(outputs.load, outputs.compute(runs, self.folder.parent / "outputs"))

        tables = {model.name: self._with_data(model) for model in models}
        project = builds.lay_out(folder, tables, self.data)
        builds.inherit(project, self.project, planted)
        verdicts = builds.build(self.irforge, project, jobs)
        builds.check_planted(project, planted)
        for model in models:
            both = next(results), next(results)
            effect = predictions.change(model.rule, *both), predictions.largest_error(*both)
            for target in tables[model.name].get("targets", builds.TARGETS):
                yield Fault(model.name, target, verdicts[model.name, target], folder, kind, sites[model.name], *effect)

    def _samples(self, model: Model) -> Path:
        return self.data / f"{model.name}.npy"

    def _table(self, model: Model) -> dict[str, Any]:
        return model.table | ({"targets": ["CPU"]} if model.name in self.cpu_only else {})

    def _with_data(self, model: Model) -> dict[str, Any]:
        return self._table(model) | {"validate": {"data": f"data/{model.name}.npy"}}

    def _write_samples(self, model: Model) -> None:
        """Only if they differ, as another revision's build may be reading them."""
        np.save(buffer := io.BytesIO(), np.ascontiguousarray(model.samples()))
        if not (file := self._samples(model)).exists() or file.read_bytes() != buffer.getvalue():
            file.write_bytes(buffer.getvalue())
