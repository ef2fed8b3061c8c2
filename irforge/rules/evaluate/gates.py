"""Holds the metrics to their thresholds."""

from typing import NamedTuple

from irforge.base.contracts import MetricValue
from irforge.spec.manifest.metrics import INT8_MAX_DROP, Metric, threshold_key


class Gated(NamedTuple):
    problems: list[str]
    metrics: dict[str, float | None]
    source_metrics: dict[str, float | None]


def _names(metrics: list[Metric], measured: list[MetricValue]) -> list[str]:
    """Metrics that would share a name, but not a figure, get the options that they set after it."""
    entries: list[Metric | None] = [*metrics, *[None] * (len(measured) - len(metrics))]
    given = {metric.name for metric in metrics}
    unnamed = [(m, own["name"]) for m, own in zip(entries, measured, strict=True) if m and not m.name]

    def name_of(metric: Metric | None, plain: str) -> str:
        if metric and metric.name:
            return metric.name
        options, defaults = (metric.options, metric.kind.options) if metric else ({}, {})
        twins = [other.options for other, name in unnamed if name == plain]
        keys = [key for key, value in options.items() if any(twin[key] != value for twin in twins)]
        chosen = ",".join(f"{key}={options[key]}" for key in keys if options[key] != defaults[key][1])
        name = f"{plain}({chosen.replace(' ', '')})" if chosen else plain
        while name in given:
            name += "'"
        return name

    return [name_of(metric, own["name"]) for metric, own in zip(entries, measured, strict=True)]


def _gate(metric: Metric, measured: MetricValue, name: str, quantised: bool) -> list[str]:
    value, source, kind = measured["value"], measured["source"], metric.kind
    if value is None:
        return [f"{name} could not be computed: there is nothing to compare with."]
    problems, limit, drop, key = [], metric.threshold, metric.max_drop, threshold_key(kind)
    sign, worsened = (1, "dropped") if kind.higher_is_better else (-1, "rose")
    context = "" if source is None else f" (the source has {source:.4g})"
    if metric.min is not None and value < metric.min:
        problems.append(f"{name} is {value:.4g}, below its min of {metric.min:g}{context}.")
    if metric.max is not None and value > metric.max:
        problems.append(f"{name} is {value:.4g}, above its max of {metric.max:g}{context}.")
    if drop is not None and source is None:
        problems.append(f"{name} has a max_drop, but there is no source or expected output to measure it from.")
    if quantised and limit is None and drop is None:
        drop = INT8_MAX_DROP if kind.share else None
        if drop is None:
            problems.append(f"In INT8 the metrics are the only gate, so {metric.type} needs a {key} or a max_drop.")
    if drop is not None and source is not None and sign * (source - value) > drop + 1e-12:
        change = f"{worsened} from the source's {source:.4g} to {value:.4g}"
        problems.append(f"{name} {change}, past its max_drop of {drop:g}.")
    return problems


def apply(metrics: list[Metric], measured: list[MetricValue], *, quantised: bool) -> Gated:
    """`measured` may end with metrics that irforge adds, which have no threshold."""
    names = _names(metrics, measured)
    problems = [problem for row in zip(metrics, measured, names, strict=False) for problem in _gate(*row, quantised)]
    named = dict(zip(names, measured, strict=True))
    sourced = {name: m["source"] for name, m in named.items() if m["source"] is not None and m["type"] != "agreement"}
    return Gated(problems, {name: own["value"] for name, own in named.items()}, dict(sourced))
