"""Applies tolerances and thresholds to a measurement. docs/validation.md explains the defaults."""

import math
from typing import NamedTuple

from irforge.base.contracts import SIDES, Measurement, OutputErrors, Told
from irforge.rules.evaluate import gates
from irforge.rules.evaluate.measuring import Subject
from irforge.rules.products import Arithmetic
from irforge.rules.wording.notes import note
from irforge.spec.manifest.schema import Tolerance, Validate

# The default atol, as a share of the largest magnitude that the reference gives for that output.
EXACT = 1e-3
HALF_WEIGHTS = 2e-2
HALF_ARITHMETIC = 5e-2
EMULATED = 4e-2
# A quantised model is judged by its metrics, and by the size of its error as a whole.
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
    allowed: dict[str, dict[str, float]]
    wrong_outputs: list[str]
    share: float | None
    """The largest error of a floating-point output, as a share of that output's largest magnitude."""


def _rounds_tensors(subject: Subject) -> bool:
    """Whether the artifact takes or gives in FP16 what the model has in a wider type."""
    types = {(side, t["name"]): t["type"] for side in SIDES for t in subject.ir.signature[side]}
    ports = ((side, port) for side in SIDES for port in subject.artifact.tensors[side])
    return any(port["precision"] == "FP16" != types.get((side, port["name"])) for side, port in ports)


def _share(subject: Subject, arithmetic: Arithmetic) -> float:
    if arithmetic in ("FP16", "emulated"):
        return HALF_ARITHMETIC if arithmetic == "FP16" else EMULATED
    rounded = subject.variant.precision == "FP16" or subject.artifact.lowered or _rounds_tensors(subject)
    return HALF_WEIGHTS if rounded else EXACT


class _Comparison:
    """Of the outputs with the reference's."""

    def __init__(self, validate: Validate, share: float, emulated: bool) -> None:
        self._validate, self._share, self._emulated = validate, share, emulated
        self.problems: list[str] = []
        self.allowed: dict[str, dict[str, float]] = {}
        self.wrong: dict[str, int | None] = {}
        """The step at which each wrong output is worst."""

    def fault(self, name: str, fault: Told, step: int | None) -> None:
        self.problems.append(f'Output "{name}" {note(fault)}.')
        self.wrong[name] = step

    def as_a_whole(self, name: str, output: OutputErrors) -> None:
        if not self._validate.metrics and output["relative_rms"] > INT8_RELATIVE_RMS:
            self.problems.append(
                f'Output "{name}" has an RMS error of {output["relative_rms"]:.1%} of its size, past the '
                f"{INT8_RELATIVE_RMS:.0%} allowed in INT8. Calibrate on more data, or gate it with a metric."
            )

    def by_element(self, name: str, output: OutputErrors) -> None:
        # An output that lies wholly under the floor would pass although FP16 makes zeros of it.
        floor = 0 if self._emulated and 0 < output["scale"] < _FLOOR else _FLOOR
        default = Tolerance(atol=0 if output["integer"] else self._share * output["scale"] + floor)
        tolerance = self._validate.tolerance or default
        point = max(output["front"], key=lambda point: point["error"] - tolerance.rtol * point["size"])
        limit = tolerance.atol + tolerance.rtol * point["size"]
        self.allowed[name] = {"log": math.log10(limit or 1e-30)}
        if point["error"] > limit:
            self.wrong[name] = point["step"]
            self.problems.append(
                f'Output "{name}" is off by {point["error"]:.4g} on {point["sample"]}, where {limit:.3g} is allowed: '
                f"{point['got']:.6g} against the reference's {point['expected']:.6g} at {point['index']}."
            )

    def as_detections(self, measurement: Measurement) -> None:
        agreement = next((m["value"] for m in measurement["metrics"] if m["name"] == "agreement"), None)
        if agreement is not None and agreement < DETECTION_AGREEMENT:
            self.problems.append(f"Only {agreement:.1%} of the detections agree with the reference's.")
            for name in measurement["unordered"]:
                self.wrong[name] = next((point["step"] for point in measurement["outputs"][name]["front"][-1:]), None)


def _compared(measurement: Measurement, validate: Validate, comparison: _Comparison, quantised: bool) -> _Comparison:
    for name, output in measurement["outputs"].items():
        if output["fault"]:
            comparison.fault(name, output["fault"], output.get("fault_step"))
        elif output["front"] and (validate.tolerance or name not in measurement["unordered"]):
            (comparison.as_a_whole if quantised and not validate.tolerance else comparison.by_element)(name, output)
    if measurement["unordered"] and not quantised:
        comparison.as_detections(measurement)
    return comparison


def judge(subject: Subject, measurement: Measurement, arithmetic: Arithmetic) -> Verdict:
    validate, outputs = subject.variant.model.validate, measurement["outputs"].values()
    quantised, share = "INT8" in (subject.variant.precision, arithmetic), _share(subject, arithmetic)
    comparison = _compared(measurement, validate, _Comparison(validate, share, arithmetic == "emulated"), quantised)
    hidden = {state["output"] for state in subject.ir.signature["states"]} | measurement["outputs"].keys()
    absent = (tensor["name"] for tensor in subject.artifact.tensors["outputs"] if tensor["name"] not in hidden)
    comparison.problems += [f'The artifact gave no output "{name}". Check how its target runs it.' for name in absent]
    gated = gates.apply(validate.metrics, measurement["metrics"], quantised=quantised)
    metrics = dict(gated.metrics)
    if errors := [output["max_abs_error"] for output in outputs if output["front"] or output["fault"]]:
        metrics["max_abs_error"] = None if None in errors else max(error or 0.0 for error in errors)
    floats = (output for output in outputs if output["scale"] and not output["integer"])
    return Verdict(
        problems=comparison.problems + gated.problems,
        agrees=not comparison.problems,
        worst_step=next(iter(comparison.wrong.values()), None),
        relative_tolerance=share,
        metrics=metrics,
        source_metrics=gated.source_metrics,
        allowed=comparison.allowed,
        wrong_outputs=list(comparison.wrong)[:1],
        share=max((o["max_abs_error"] / o["scale"] for o in floats if o["max_abs_error"] is not None), default=None),
    )
