"""Checks a detector that found nothing, by building it without its threshold and comparing what goes into that."""

from msgspec.structs import replace

from irforge.base.errors import TaskError
from irforge.converters.validate.compare.contracts import BEFORE_THRESHOLD, Uncovering
from irforge.engine.action import Action
from irforge.rules import building
from irforge.rules.advice.trials import Trials
from irforge.spec.manifest.schema import Validate
from irforge.validate import reference
from irforge.validate.bench import Bench
from irforge.validate.emptiness import Ground
from irforge.validate.measuring import Subject


def _tensors(bench: Bench, subject: Subject) -> list[str]:
    """Return the last tensors before the threshold that the source has names for."""
    outline = Trials(bench.ctx, subject.variant).outline()
    known = sorted(name for layer in outline["layers"] for name in layer["outputs"]) if outline else None
    action = Action.of(BEFORE_THRESHOLD, "openvino", subject.graph, Uncovering(known=known))
    return bench.ctx.run(action).data["tensors"]


def _cut(bench: Bench, subject: Subject, tensors: list[str]) -> Subject:
    model, carried = subject.variant.model, [state["output"] for state in subject.ir.signature["states"]]
    table = replace(model.table, adapter=None, labels=None, validate=Validate(data=model.validate.data))
    params = Trials(bench.ctx, subject.variant).params({"output": tensors + carried})
    variant = replace(subject.variant, model=replace(model, table=table, params=params))
    ir = building.start(bench.ctx, variant)
    return Subject.of(bench.ctx, variant, ir, building.artifact(bench.ctx, variant, ir))


def problems(bench: Bench, subject: Subject) -> list[str] | None:
    """Return what is wrong before the threshold, or None if that cannot be seen either."""
    ctx = bench.ctx
    if not subject.graph or subject.variant.precision == "INT8":
        return None
    try:
        with ctx.trying():
            if not (tensors := _tensors(bench, subject)):
                return None
            cut = _cut(bench, subject, tensors)
            inner = Bench.of(ctx, cut, bench.data, *reference.outputs(ctx, cut.variant.model, cut.ir, bench.data), None)
            done = inner.run(cut, cut.runner(ctx))
            verdict = inner.judged(cut, done)
    except TaskError:
        return None
    listed = ", ".join(tensors)
    if verdict.problems:
        return [f"Nothing is detected, so the model was cut before its threshold, at {listed}.", *verdict.problems]
    if Ground(cut, bench.data.data, inner.surveyed, done.read.data, verdict).why_idle():
        return None
    ctx.note(f"Nothing was detected, so the model was also built and compared up to its threshold, at {listed}.")
    return []
