"""Finds a pass that would rest on nothing, and says what a pass does not show."""

from typing import NamedTuple

from irforge.converters.validate.compare.contracts import Surveyed
from irforge.converters.validate.data.contracts import Sampled
from irforge.converters.validate.scoring.contracts import Measurement
from irforge.spec.manifest.metrics import Metric
from irforge.validate import limits
from irforge.validate.measuring import Subject
from irforge.validate.verdict import Verdict

_CONSTANT = 1e-3
"""An output that moves by less than this share of its size is within one step of FP16."""
_FAINT = 0.05
_LISTED = 3
_LEFT_OUT = 0.05
"""The share of the data that may be unusable."""
_NOT_FINITE = "is NaN or infinite throughout, in the reference too"


def _quoted(names: list[str]) -> str:
    more = f" and {len(names) - _LISTED} more" if len(names) > _LISTED else ""
    return ", ".join(f'"{name}"' for name in names[:_LISTED]) + more


def why_broken(surveyed: Surveyed, against: str) -> str | None:
    """Say so if the reference itself gives no number somewhere, whatever the sample."""
    name, count = max(surveyed["dead"].items(), key=lambda pair: pair[1], default=("", 0))
    if not (count and surveyed["inputs_vary"]):
        return None
    return (
        f'In {against}, {count:,} of the values of "{name}" are NaN for every sample, so there is nothing to compare '
        "with. Check the model's weights, and that its inputs are in the range that it takes."
    )


class Ground(NamedTuple):
    """What a verdict without problems stands on."""

    subject: Subject
    sampled: Sampled
    surveyed: Surveyed
    measurement: Measurement
    verdict: Verdict

    @property
    def _advice(self) -> str:
        if self.subject.variant.model.validate.data or self.verdict.of_metrics:
            return "Check the data, its preprocessing, and the mean and scale in mo_params."
        return "Seeded inputs do not exercise this model, so it needs data: give validate.data."

    def _idle(self, name: str) -> str | None:
        """Say why comparing an output shows nothing."""
        findings = [finding for output, finding in self.verdict.findings if output == name]
        output, variation = self.measurement["outputs"][name], self.surveyed["variation"][name]
        count = sum(part["count"] for part in output["parts"])
        if nothing := next((finding.nothing for finding in findings if finding.nothing), None):
            return nothing
        if any(finding.how.startswith("rows") for finding in findings):
            return None
        if count == output["not_finite"]:
            return _NOT_FINITE if count else "is empty"
        if not any(limits.size(part) for part in output["parts"]):
            return "is zero throughout, in the reference too"
        return "is the same for every sample" if self.surveyed["inputs_vary"] and variation < _CONSTANT else None

    def _idle_outputs(self) -> dict[str, str | None]:
        listed = [[*rows["axes"], rows["count"]] for rows in self.surveyed["rows"]]
        leads = {name for name, finding in self.verdict.findings if finding.how.startswith("rows")}
        following = {name for names in listed if names[0] in leads for name in names[1:]}
        names = (name for name in self.surveyed["outputs"] if name in self.measurement["outputs"])
        return {name: self._idle(name) for name in names if name not in following}

    def _held_to_the_truth(self) -> bool:
        """Tell whether a metric shows the artifact right, whatever the reference does."""
        metrics = zip(self.subject.variant.model.validate.metrics, self.measurement["metrics"], strict=False)
        return any(
            metric.kind.against != "reference" and (_has_threshold(metric) or (figure["source"] and figure["value"]))
            for metric, figure in metrics
            if self.subject.variant.model.validate.annotation
        )

    @property
    def undetected(self) -> dict[str, str]:
        """Return the lists that have no row to compare, each with the cause."""
        return {name: finding.nothing for name, finding in self.verdict.findings if finding.nothing}

    def why_left_out(self) -> str | None:
        """Say so if too little of the data could be used."""
        usable, missing = self.sampled["usable"], self.sampled["left_out"]
        if missing > _LEFT_OUT * (usable + missing) and usable != self.subject.variant.model.validate.samples:
            return (
                f"Only {usable:,} of {usable + missing:,} samples could be used, so the result says little of the "
                f"data. Complete the data or the annotation, or set validate.samples = {usable} to mean it."
            )
        return None

    def why_at_chance(self) -> str | None:
        if not self.verdict.at_chance:
            return None
        whose = "the source" if self.verdict.source_metrics else "the artifact"
        limit = "reference" if self.verdict.of_metrics else "min"
        return (
            f"For {whose}, {self.verdict.at_chance}, so the metrics show nothing. The likely causes are the "
            "preprocessing, the mean, scale or order of colours, and an annotation that numbers the classes in "
            f"another way than the model. If the model is that weak, give the metric a {limit}."
        )

    def why_idle(self, *, uncovered: bool = False) -> str | None:
        """Say why an output went unchecked. With `uncovered`, what goes into empty lists has been compared."""
        outputs, idle = self.measurement["outputs"], self._idle_outputs()
        if self.surveyed["outputs"] and (names := [name for name in outputs if name not in self.surveyed["outputs"]]):
            return f"validate.expected has nothing for {_quoted(names)}. Add that, or cut it off by mo_params.output."
        lacking = {name: _NOT_FINITE for name in idle if idle[name] == _NOT_FINITE}
        if lacking := lacking | ({} if uncovered else self.undetected):
            name, why = next(iter(lacking.items()))
            return f'Nothing was really compared: the output "{name}" {why}. {self._advice}'
        if uncovered or self.verdict.anchored or self._held_to_the_truth():
            return None
        if not self.surveyed["outputs"]:
            return "Nothing was checked, as a blob has no source. Give validate.expected, or a metric a min or a max."
        if all(idle.values()):
            first, state = next(iter(idle.items()), ("", "is absent"))
            more = ", and no other output shows more" if len(idle) > 1 else ""
            return f'Nothing was really compared: the output "{first}" {state}{more}. {self._advice}'
        return None

    def notes(self) -> list[str]:
        outputs, found = self.measurement["outputs"], []
        if counts := {name: errors["not_finite"] for name, errors in outputs.items() if errors["not_finite"]}:
            total, names = sum(counts.values()), list(counts)
            found.append(f"{total:,} values of {_quoted(names)} are NaN, infinite or masked, as the reference's are.")
        idle = {name: why for name, why in self._idle_outputs().items() if why and name not in self.undetected}
        for why in dict.fromkeys(idle.values()):
            found.append(f"Little is shown by {_quoted([n for n in idle if idle[n] == why])}, which {why}.")
        sizes = [
            limits.size(errors)
            for name, layout in self.surveyed["outputs"].items()
            for part, errors in zip(layout["parts"], outputs[name]["parts"] if name in outputs else (), strict=False)
            if part["kind"] == "probabilities" and part["classes"] == 1 and errors["count"]
        ]
        if sizes and max(sizes) < _FAINT:
            found.append(f"No score passes {max(sizes):.2g}, so no confident result was checked. {self._advice}")
        return found


def _has_threshold(metric: Metric) -> bool:
    return metric.min is not None or metric.max is not None
