"""Applies tolerances and thresholds to a measurement. docs/validation.md explains the defaults."""

import math
from typing import NamedTuple

from irforge.manifest.schema import Metric, Tolerance
from irforge.steps.job import Job
from irforge.steps.products import Json

# The default atol, as a share of the largest magnitude that the reference gives for that output.
EXACT = 1e-3
HALF_WEIGHTS = 2e-2
HALF_ARITHMETIC = 5e-2
EMULATED = 3e-2
# A quantised model is judged by its metrics, and by the size of its error as a whole.
INT8_MAX_DROP = 0.01
INT8_RELATIVE_RMS = 0.1
# Detections are ordered by score, so rounding reorders them and they cannot be compared element by element.
DETECTION_AGREEMENT = 0.95
_FLOOR = 1e-6


class Verdict(NamedTuple):
    problems: list[str]
    agrees: bool
    """The outputs match the reference, whatever the metrics say."""
    worst_step: int | None
    relative_tolerance: float
    metrics: dict[str, float | None]
    source_metrics: dict[str, float | None]
    allowed: Json
    wrong_outputs: list[str]
    share: float | None
    """The largest error of a floating-point output, as a share of that output's largest magnitude."""


def _share(job: Job, arithmetic: str) -> float:
    if arithmetic in ("FP16", "emulated"):
        return HALF_ARITHMETIC if arithmetic == "FP16" else EMULATED
    rounded_tensors = job.target.device.kind in ("MYRIAD", "HDDL") or "FP16" in str(job.target.options)
    return HALF_WEIGHTS if job.precision == "FP16" or rounded_tensors else EXACT


def _gate(metric: Metric, measured: Json, default_drop: float | None) -> list[str]:
    name, value, source = measured["name"], measured["value"], measured["source"]
    if value is None:
        return [f"{name} could not be computed: {measured.get('why', 'there is nothing to compare with')}."]
    problems = []
    if metric.min is not None and value < metric.min:
        context = "" if source is None else f" (the source has {source:.4g})"
        problems.append(f"{name} is {value:.4g}, below its min of {metric.min:g}{context}.")
    drop = default_drop if metric.max_drop is None else metric.max_drop
    if metric.max_drop is not None and source is None:
        problems.append(f"{name} has a max_drop, but there is no source or expected output to measure it from.")
    elif drop is not None and source is not None and source - value > drop + 1e-12:
        problems.append(f"{name} dropped from the source's {source:.4g} to {value:.4g}, past its max_drop of {drop:g}.")
    return problems


def judge(job: Job, measurement: Json, arithmetic: str) -> Verdict:
    validate = job.model.validate
    quantised = "INT8" in (job.precision, arithmetic)
    share = _share(job, arithmetic)
    problems, allowed, wrong = [], {}, {}
    for name, output in measurement["outputs"].items():
        if output["fault"]:
            problems.append(f'Output "{name}" {output["fault"]}.')
            wrong[name] = output.get("fault_step")
        elif not output["front"] or (name in measurement["unordered"] and not validate.tolerance):
            continue
        elif quantised and not validate.tolerance:
            if not validate.metrics and output["relative_rms"] > INT8_RELATIVE_RMS:
                problems.append(
                    f'Output "{name}" has an RMS error of {output["relative_rms"]:.1%} of its size, past the '
                    f"{INT8_RELATIVE_RMS:.0%} allowed in INT8. Calibrate on more data, or gate it with a metric."
                )
        else:
            exact = output["integer"]
            tolerance = validate.tolerance or Tolerance(atol=0 if exact else share * output["scale"] + _FLOOR)
            point = max(output["front"], key=lambda point: point["error"] - tolerance.rtol * point["size"])
            limit = tolerance.atol + tolerance.rtol * point["size"]
            allowed[name] = {"log": math.log10(limit or 1e-30)}
            if point["error"] > limit:
                wrong[name] = point["step"]
                problems.append(
                    f'Output "{name}" is off by {point["error"]:.4g} on {point["sample"]}, '
                    f"where {limit:.3g} is allowed: "
                    f"{point['got']:.6g} against the reference's {point['expected']:.6g} at {point['index']}."
                )
    by_name = {metric["name"]: metric for metric in measurement["metrics"]}
    agreement = by_name.get("agreement", {}).get("value")
    if measurement["unordered"] and not quantised and agreement is not None and agreement < DETECTION_AGREEMENT:
        problems.append(f"Only {agreement:.1%} of the detections agree with the reference's.")
        for name in measurement["unordered"]:
            wrong[name] = next((point["step"] for point in measurement["outputs"][name]["front"][-1:]), None)
    agrees = not problems

    for metric, measured in zip(validate.metrics, measurement["metrics"], strict=False):
        default_drop = INT8_MAX_DROP if quantised and measured["type"] != "psnr" and metric.min is None else None
        problems += _gate(metric, measured, default_drop)
        if quantised and measured["type"] == "psnr" and metric.min is None and metric.max_drop is None:
            problems.append("In INT8 the metrics are the only gate, so psnr needs a min or a max_drop.")
    metrics = {name: metric["value"] for name, metric in by_name.items()}
    errors = [
        output["max_abs_error"] for output in measurement["outputs"].values() if output["front"] or output["fault"]
    ]
    if errors:
        metrics["max_abs_error"] = None if None in errors else max(errors)
    metrics |= {"latency_ms": measurement["latency_ms"], "samples": measurement["samples"]}
    sources = {name: m["source"] for name, m in by_name.items() if m["source"] is not None and name != "agreement"}
    measured_floats = (
        o for o in measurement["outputs"].values() if o["max_abs_error"] is not None and not o["integer"]
    )
    shares = [output["max_abs_error"] / output["scale"] for output in measured_floats if output["scale"]]
    worst = next(iter(wrong.values()), None)
    return Verdict(
        problems, agrees, worst, share, metrics, sources, allowed, list(wrong)[:1], max(shares, default=None)
    )
