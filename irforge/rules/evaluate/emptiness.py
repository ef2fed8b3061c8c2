"""Finds a pass that would rest on nothing, and says what a pass does not show."""

from typing import NamedTuple

from irforge.base.contracts import Measurement, Sampled, Surveyed
from irforge.rules.evaluate import limits
from irforge.rules.evaluate.measuring import Subject
from irforge.rules.evaluate.verdict import Verdict
from irforge.spec.manifest.metrics import Metric

_CONSTANT = 1e-3
"""An output that moves by less than this share of its size is within one step of FP16."""
_FAINT = 0.05
_LISTED = 3


def _quoted(names: list[str]) -> str:
    more = f" and {len(names) - _LISTED} more" if len(names) > _LISTED else ""
    return ", ".join(f'"{name}"' for name in names[:_LISTED]) + more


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
        return "Seeded noise cannot exercise this model, so it needs data: give validate.data."

    def _idle(self, name: str) -> str | None:
        """Why comparing an output shows nothing."""
        findings = [own for output, own in self.verdict.findings if output == name]
        output, variation = self.measurement["outputs"][name], self.surveyed["variation"][name]
        count = sum(part["count"] for part in output["parts"])
        if nothing := next((own.nothing for own in findings if own.nothing), None):
            return nothing
        if any(own.how.startswith("rows") for own in findings):
            return None
        if count == output["not_finite"]:
            return "is NaN or infinite throughout, in the reference too" if count else "is empty"
        if not any(limits.size(part) for part in output["parts"]):
            return "is zero throughout, in the reference too"
        return "is the same for every sample" if self.surveyed["inputs_vary"] and variation < _CONSTANT else None

    def _idle_outputs(self) -> dict[str, str | None]:
        listed = [[*own["axes"], own["count"]] for own in self.surveyed["rows"]]
        leads = {name for name, own in self.verdict.findings if own.how.startswith("rows")}
        following = {name for names in listed if names[0] in leads for name in names[1:]}
        names = (name for name in self.surveyed["outputs"] if name in self.measurement["outputs"])
        return {name: self._idle(name) for name in names if name not in following}

    def _held_to_the_truth(self) -> bool:
        """Whether a metric shows the artifact right, whatever the reference does."""
        metrics = zip(self.subject.variant.model.validate.metrics, self.measurement["metrics"], strict=False)
        return any(
            metric.kind.against != "reference" and (_has_threshold(metric) or (own["source"] and own["value"]))
            for metric, own in metrics
            if self.subject.variant.model.validate.annotation
        )

    def why_empty(self) -> str | None:
        used, missing = self.sampled["samples"], self.sampled["left_out"]
        if missing > used and used != self.subject.variant.model.validate.samples:
            return (
                f"Only {used:,} of {used + missing:,} samples could be used, so the result says little of the data. "
                f"Complete the data or the annotation, or set validate.samples = {used} to mean it."
            )
        if self.verdict.anchored or self._held_to_the_truth():
            return None
        if not self.surveyed["outputs"]:
            return "Nothing was checked, as a blob has no source. Give validate.expected, or a metric a min or a max."
        if all((idle := self._idle_outputs()).values()):
            name, why = next(iter(idle.items()), ("", "is absent"))
            more = ", and no other output shows more" if len(idle) > 1 else ""
            return f'Nothing was really compared: the output "{name}" {why}{more}. {self._advice}'
        return None

    def notes(self) -> list[str]:
        outputs, found = self.measurement["outputs"], []
        if names := [name for name in outputs if self.surveyed["outputs"] and name not in self.surveyed["outputs"]]:
            found.append(f"validate.expected has nothing for {_quoted(names)}, which went unchecked.")
        if counts := {name: own["not_finite"] for name, own in outputs.items() if own["not_finite"]}:
            total, names = sum(counts.values()), list(counts)
            found.append(f"{total:,} values of {_quoted(names)} are NaN, infinite or masked, as the reference's are.")
        idle = {name: why for name, why in self._idle_outputs().items() if why}
        for why in dict.fromkeys(idle.values()):
            found.append(f"Little is shown by {_quoted([n for n in idle if idle[n] == why])}, which {why}.")
        for metric, own in zip(self.subject.variant.model.validate.metrics, self.measurement["metrics"], strict=False):
            if metric.max_drop is not None and metric.kind.share and own["source"] == 0:
                found.append(
                    f"{metric.name or own['name']} is 0 for the source too, so its max_drop shows nothing. "
                    "Check the preprocessing, and that the annotation numbers the classes as the model does."
                )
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


def is_gated(subject: Subject) -> bool:
    """Whether the manifest counts on this validation, so that an empty one must fail."""
    model, target = subject.variant.model, subject.variant.target
    metrics, checker = model.validate.metrics, model.validate.accuracy_checker
    asked = model.validate.evidence or target.options.evidence or (checker and not checker.optional)
    return bool(asked) or any(_has_threshold(metric) or metric.max_drop is not None for metric in metrics)
