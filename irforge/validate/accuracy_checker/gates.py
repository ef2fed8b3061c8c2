"""Holds Accuracy Checker's figures to their `reference`, and to the source's."""

import contextlib
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

from irforge.base.errors import TaskError, suggest
from irforge.base.words import some
from irforge.converters.validate.accuracy_checker.contracts import Figure
from irforge.spec.manifest.checker import AccuracyChecker
from irforge.spec.manifest.metrics import RESERVED
from irforge.validate.accuracy_checker.config import KEY, Section
from irforge.validate.figures import DEFAULT_DROP, Drop, near_chance

KEYS = ("reference", "abs_threshold", "rel_threshold")
"""The keys of a metric that do not change its figure."""

_POINT = 0.01
_DEVIATIONS = 3
"""The standard deviations by which the figure of a random subset may differ from that of the whole."""
_MOST_PARTS = 12
"""A longer vector, such as one figure for each class, is reported only where something gates it."""


class Gated(NamedTuple):
    problems: list[str]
    notes: list[str]
    metrics: dict[str, float | None]
    source_metrics: dict[str, float | None]
    detail: dict[str, Any]
    anchored: bool
    """Whether the figures show the artifact right, whatever the source does."""
    drops: dict[str, Drop]
    at_chance: str | None


def name_of(figure: Figure) -> str:
    """Return a figure's name as Accuracy Checker prints it."""
    name = figure["metric"] if figure["part"] is None else f"{figure['metric']}@{figure['part']}"
    return f"{name}'" if name in (*RESERVED, "matching") else name


def _headline(figures: list[Figure]) -> Figure:
    return next((figure for figure in figures if figure["part"] == "mean"), figures[0])


class Gates(NamedTuple):
    label: str
    metrics: list[Section]
    spec: AccuracyChecker
    samples: int
    total: int
    quantised: bool
    classes: int
    """The number of classes of a model with one output, if it is a classifier."""

    def _number(self, value: Any, what: str) -> float:
        with contextlib.suppress(TypeError, ValueError):  # YAML takes 1e-3 for text.
            if math.isfinite(number := float(value)):
                return number
        raise TaskError(f'{self.label}: {what} is "{value}", which is no number. Correct it.', key=KEY)

    def _references(self, metric: Section, figures: list[Figure], notes: list[str]) -> dict[str, float]:
        reference, name = metric.get("reference"), figures[0]["metric"]
        whole = _headline(figures) if len(figures) == 1 or _headline(figures)["part"] == "mean" else None
        parts = {figure["part"]: figure for figure in figures} | dict.fromkeys((name, "mean") if whole else (), whole)
        stated = (
            {str(key): value for key, value in reference.items()} if isinstance(reference, dict) else {name: reference}
        )
        stated = {key: value for key, value in stated.items() if value is not None}
        if lost := [key for key in stated if key not in parts]:
            more = f" and {len(lost) - 1} more" if lost[1:] else ""
            problem = f'{self.label} has a reference for "{lost[0]}"{more}, but {name} gives no such figure.'
            if len(lost) == len(stated) or self.samples == self.total:  # Only a subset may lack a class.
                known = some([str(figure["part"] or name) for figure in figures], _MOST_PARTS)
                raise TaskError(
                    f"{problem} It gives {known}. Correct the reference, or set reference = false.", key=KEY
                )
            notes.append(problem)
        pairs = ((parts.get(key), value) for key, value in stated.items())
        return {name_of(figure): self._number(value, f"the reference of {name}") for figure, value in pairs if figure}

    def _leeway(self, figure: Figure, reference: float, parts: int) -> float:
        """Return how far chance may take the figure of a subset. A figure for one of many parts has fewer samples."""
        if self.samples >= self.total:
            return 0
        count = max(self.samples / parts, 1)
        share = figure["scale"] == 100 and 0 <= reference <= 1
        spread = math.sqrt(reference * (1 - reference)) if share else abs(reference)
        return _DEVIATIONS * spread * math.sqrt((1 - self.samples / self.total) / count) + share / count

    def _missed(self, metric: Section, figure: Figure, value: float, reference: float, leeway: float) -> str | None:
        """Return the limit that the value passes, on either side."""
        stated = {key: metric.get(key) for key in KEYS[1:]}
        if stated["abs_threshold"] is None and not figure["own_threshold"]:
            stated["abs_threshold"] = metric.get("threshold")  # Its earlier name.
        limits = {key: self._number(limit, key) for key, limit in stated.items() if limit is not None}
        error = max(abs(value - reference) - leeway, 0)
        errors = {"abs_threshold": error, "rel_threshold": error / abs(reference) if reference else math.inf}
        if limits:
            missed = (f"its {key} of {limit:g}" for key, limit in limits.items() if error and errors[key] >= limit)
            return next(missed, None)
        if figure["scale"] == 100:
            return "one point" if error > _POINT + 1e-12 else None
        return "1%" if error > _POINT * abs(reference) else None

    def _against_reference(
        self, metric: Section, figure: Figure, source: float | None, reference: float, parts: int
    ) -> Iterator[str]:
        value, leeway = figure["value"], self._leeway(figure, reference, parts)
        if value is None or not (limit := self._missed(metric, figure, value, reference, leeway)):
            return
        if leeway:
            limit += f", and the {leeway:.2g} allowed for using {self.samples:,} of {self.total:,} samples"
        problem = f"{name_of(figure)} is {value:.4g}, but its reference in {self.label} is {reference:g}: past {limit}."
        if figure["scale"] == 100 and reference > 1 >= value:
            problem += f" A reference is a share, not a percentage: write {reference / 100:g}."
        elif source is not None and self._missed(metric, figure, source, reference, leeway):
            problem += (
                f" The source has {source:.4g}, so the cause is the data, its preprocessing or mo_params. "
                "For other data than the reference was measured on, set reference = false."
            )
        elif source is not None:
            problem += f" The source has {source:.4g}."
        yield problem

    def _drops(self, groups: dict[str, list[Figure]]) -> dict[str, float]:
        max_drop = self.spec.max_drop
        if not isinstance(max_drop, dict):
            return {} if max_drop is None else {name_of(_headline(group)): max_drop for group in groups.values()}
        names = {name_of(figure): name_of(figure) for group in groups.values() for figure in group}
        names |= {metric: name_of(_headline(group)) for metric, group in groups.items()}
        for name in max_drop.keys() - names.keys():
            raise TaskError(f'{self.label} has no metric "{name}". {suggest(name, names)}', key=f"{KEY}.max_drop")
        return {names[name]: drop for name, drop in max_drop.items()}

    @staticmethod
    def _against_source(figure: Figure, source: float | None, drop: float) -> Iterator[str]:
        name, value = name_of(figure), figure["value"]
        if source is None:
            yield f"{name} has a max_drop, but the source has no figure to measure it from."
        elif value is not None:
            yield from Drop(drop, not figure["lower_is_better"]).problem(name, source, value)

    def _near_chance(self, metric: Section, figure: Figure, source: float | None) -> str | None:
        value = figure["value"] if source is None else source
        if value is None or figure["scale"] != 100 or figure["lower_is_better"]:
            return None
        top_k = self._number(metric.get("top_k", 1), "top_k") if metric.get("type") == "accuracy" else 0
        return near_chance(name_of(figure), value, top_k / self.classes if self.classes > 1 else 0)

    def apply(self, figures: list[Figure], of_the_source: list[Figure]) -> Gated:
        sources = {name_of(figure): figure["value"] for figure in of_the_source}
        entries = {str(entry.get("name", entry.get("type"))): entry for entry in self.metrics}
        groups = {name: group for name in entries if (group := [f for f in figures if f["metric"] == name])}
        problems: list[str] = []
        notes: list[str] = []
        drops, shown, referenced = self._drops(groups), [], False
        defaults: dict[str, float] = {}
        at_chance: list[str | None] = []
        for metric, group in groups.items():
            references = self._references(entries[metric], group, notes) if self.spec.reference else {}
            headline, referenced = _headline(group), referenced or bool(references)
            if not references and headline["scale"] == 100 and sources:
                defaults[name_of(headline)] = DEFAULT_DROP
            drops = defaults | drops if self.quantised else drops
            at_chance.append(self._near_chance(entries[metric], headline, sources.get(name_of(headline))))
            for figure in sorted(group, key=lambda figure: figure is not headline):
                name = name_of(figure)
                matters = figure is headline or name in references or name in drops
                shown += [figure] * (matters or len(group) <= _MOST_PARTS)
                if matters and figure["value"] is None:
                    problems.append(f"{name} could not be computed. Check that the annotation has such samples.")
                if name in references:
                    parts = 1 if figure is headline else len(group)
                    stated = references[name]
                    problems += self._against_reference(entries[metric], figure, sources.get(name), stated, parts)
                if name in drops:
                    problems += self._against_source(figure, sources.get(name), drops[name])
        if self.quantised and not (drops or referenced):
            problems.append("In INT8 the metrics decide, so accuracy_checker needs a max_drop.")
        values = {name_of(figure): figure["value"] for figure in shown}
        detail = {"lower_is_better": [name_of(figure) for figure in shown if figure["lower_is_better"]]}
        problems[_MOST_PARTS:] = [f"And {len(problems) - _MOST_PARTS} more."] if problems[_MOST_PARTS:] else []
        sourced: dict[str, float | None] = {name: sources[name] for name in values if sources.get(name) is not None}
        anchored = referenced or any(values[name] and sourced.get(name) for name in drops)
        between = {name: Drop(most, name not in detail["lower_is_better"]) for name, most in (defaults | drops).items()}
        weak = at_chance[0] if at_chance and all(at_chance) and not referenced else None
        return Gated(problems, notes, values, sourced, detail, anchored, between, weak)
