"""Holds the metrics to their thresholds."""

from typing import NamedTuple

from irforge.base.contracts import MetricValue
from irforge.spec.manifest.metrics import Metric, threshold_key

INT8_MAX_DROP = 0.01


class Gated(NamedTuple):
    problems: list[str]
    metrics: dict[str, float | None]
    source_metrics: dict[str, float | None]


def _gate(metric: Metric, measured: MetricValue, quantised: bool) -> list[str]:
    name, value, source, kind = measured["name"], measured["value"], measured["source"], metric.kind
    if value is None:
        return [f"{name} could not be computed: there is nothing to compare with."]
    problems, limit, drop, key = [], metric.threshold, metric.max_drop, threshold_key(kind)
    sign, beyond, worsened = (1, "below", "dropped") if kind.higher_is_better else (-1, "above", "rose")
    if limit is not None and sign * value < sign * limit:
        context = "" if source is None else f" (the source has {source:.4g})"
        problems.append(f"{name} is {value:.4g}, {beyond} its {key} of {limit:g}{context}.")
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
    problems = [problem for pair in zip(metrics, measured, strict=False) for problem in _gate(*pair, quantised)]
    sourced = (own for own in measured if own["source"] is not None and own["type"] != "agreement")
    return Gated(problems, {m["name"]: m["value"] for m in measured}, {m["name"]: m["source"] for m in sourced})
