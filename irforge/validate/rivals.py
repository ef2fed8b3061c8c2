"""Holds a candidate that changes the source, or how it is fed, to the model's own source and to its rivals' sources.

By itself a candidate is compared with its own source, which shares any slip in its options.
"""

import contextlib
from collections.abc import Iterator

from msgspec.structs import replace

from irforge.base.errors import TaskError
from irforge.converters.contracts import SIDES, Signature
from irforge.converters.validate.scoring.contracts import Measurement
from irforge.rules import building
from irforge.rules.products import UNBUILT
from irforge.spec.manifest.model import Model
from irforge.validate import reference
from irforge.validate.accuracy_checker import running
from irforge.validate.bench import Bench
from irforge.validate.data import samples
from irforge.validate.measuring import Run, Subject
from irforge.validate.verdict import Verdict


def _converted(bench: Bench, subject: Subject, standard: Model) -> Subject:
    precision = "FP32" if standard.precisions[0] == "INT8" else standard.precisions[0]
    variant = replace(subject.variant, model=standard, precision=precision)
    # A rival may be in a format that this target does not start from.
    alike = standard.format == subject.variant.model.format
    ir = building.in_format(bench.ctx, variant, subject.ir.format if alike else "IR")
    return Subject.of(bench.ctx, variant, ir, UNBUILT)


def _called(standard: Model) -> str:
    return "the model's own source" if standard.name == standard.family else f"the source of {standard.name}"


def _figures(bench: Bench, rival: Subject) -> dict[str, float | None]:
    """Return the metrics of a rival's source, on the same samples."""
    ctx, model = bench.ctx, rival.variant.model
    if checker := running.of(ctx, model, rival.ir.signature):
        rival = rival._replace(ir=rival.ir._replace(signature=checker.signature))
    data = samples.for_the_gate(ctx, rival.variant, rival.ir.signature, rival.artifact, checker, reshape=True)
    expected, against = reference.outputs(ctx, model, rival.ir, data)
    theirs = Bench.of(ctx, rival, data, expected, against, checker)
    outputs = {name.replace("expected", "outputs"): file for name, file in expected.items()}
    return theirs.of_outputs(rival, outputs).source_metrics if outputs else {}


def _by_metrics(bench: Bench, subject: Subject, verdict: Verdict) -> Iterator[str]:
    best: dict[str, tuple[float, Model]] = {}
    for standard in (other for other in subject.variant.model.standards if other.setup != subject.variant.model.setup):
        with contextlib.suppress(TaskError):  # A rival that cannot be built fails in its own task.
            for name, figure in _figures(bench, _converted(bench, subject, standard)).items():
                held = best[name][0] if name in best else verdict.source_metrics.get(name)
                gate = verdict.drops.get(name)
                if gate and figure is not None and (held is None or gate.loss(figure, held) > 0):
                    best[name] = figure, standard
    for name, (figure, standard) in best.items():
        value, gate = verdict.metrics[name], verdict.drops[name]
        if value is not None and gate.is_passed(figure, value):
            yield (
                f"{name} is {value:.4g}, and {_called(standard)} has {figure:.4g}: past the max_drop of {gate.most:g}. "
                "Check what this candidate changes, such as its mean and scale."
            )


def _tensors(signature: Signature) -> list[list[tuple[str, list[int]]]]:
    return [[(tensor["name"], tensor["shape"]) for tensor in signature[side]] for side in SIDES]


def _by_outputs(bench: Bench, subject: Subject, done: Run[Measurement], verdict: Verdict) -> list[str]:
    """Compare with the first source that runs, which is the model's own if it has one."""
    advice = "To rank candidates that compute different things, give validate.annotation."
    for standard in subject.variant.model.standards:
        if standard.setup == subject.variant.model.setup:
            break
        with contextlib.suppress(TaskError):
            ir = _converted(bench, subject, standard).ir
            if _tensors(ir.signature) != _tensors(subject.ir.signature):
                return [f"It has other inputs or outputs than {_called(standard)}, so nothing vouches for it. {advice}"]
            expected, against = reference.outputs(bench.ctx, standard, ir, bench.data)
            theirs = Bench.of(bench.ctx, subject, bench.data, expected, against, None)
            problems = theirs.of_outputs(subject, done.outputs, verdict.shares).problems
            lead = f"It matches its own options, but not {_called(standard)}. {advice}"
            return [lead, *problems] if problems else []
    return []


def problems(bench: Bench, subject: Subject, done: Run[Measurement], verdict: Verdict) -> list[str]:
    validate = subject.variant.model.validate
    with bench.ctx.trying():
        if validate.annotation or bench.checker:
            return list(_by_metrics(bench, subject, verdict))
        return [] if validate.expected else _by_outputs(bench, subject, done, verdict)
