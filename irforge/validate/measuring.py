"""Infers, scores and times, as three actions: a new metric runs no inference, and nothing runs beside a timing."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar, cast

from msgspec.structs import replace

from irforge.base.contracts import TIME, Inferred, Interface, Timed
from irforge.base.errors import OutOfTime, TaskError
from irforge.engine.action import Action, Files, Result
from irforge.rules import evidence, inputs, targets
from irforge.rules.context import Context
from irforge.rules.products import Artifact, Ir, Runner, stream
from irforge.spec.manifest import adapters
from irforge.spec.manifest.metrics import TABLES, Metric
from irforge.spec.manifest.model import Deployment, Model
from irforge.spec.manifest.schema import BgrToRgb
from irforge.validate.contracts import (
    PREDICT,
    SCORE,
    Adapter,
    Measurement,
    MetricRequest,
    Predicted,
    Predicting,
    Sampled,
    Scoring,
)
from irforge.validate.data import annotations, media

Data = TypeVar("Data")


class Subject(NamedTuple):
    """What is being evaluated."""

    variant: Deployment
    ir: Ir
    artifact: Artifact

    @classmethod
    def of(cls, variant: Deployment, ir: Ir, artifact: Artifact) -> "Subject":
        """A blob that only its device can read has told its tensors by now."""
        if not ir.signature["outputs"]:
            ir = ir._replace(signature=inputs.with_manifest(variant.model, inputs.signature_of(artifact.tensors)))
        return cls(variant, ir, artifact)

    def runner(self, ctx: Context) -> Runner:
        return targets.family(self.variant.target.device.kind).runner(ctx, *self)

    def completed(self, action: Action[Data], files: Files) -> Action[Data]:
        interface = Interface(signature=self.ir.signature, tensors=self.artifact.tensors)
        return replace(action, inputs=action.inputs | files, options={**action.options, **interface})


class Run(NamedTuple, Generic[Data]):
    runner: Runner
    """With the `action` that did run."""
    inferred: Inferred
    read: Result[Data]
    """What was made of its outputs."""
    outputs: Files


def inputs_of(data: Result[Sampled]) -> Files:
    return stream(data, "inputs", "the validation data")


def _adapter(ctx: Context, model: Model) -> tuple[Adapter, Files]:
    read = {metric.kind.reads for metric in model.validate.metrics}
    implied = next((name for name in ("segmentation", "keypoints", "raw") if name in read), "classification")
    implied = "classification" if annotations.wanted(model) == "classes" else implied
    adapter, plugin = adapters.resolve(model.table.adapter or implied)
    return cast(Adapter, adapter), {"adapter.py": ctx.file(Path(plugin), "adapter")} if plugin else {}


def _requested(model: Model, metric: Metric) -> MetricRequest:
    against = metric.kind.against
    if against == "any":
        annotated = model.validate.annotation and annotations.wanted(model) == metric.kind.truth
        against = "annotation" if annotated else "reference"
    return MetricRequest(type=metric.type, against=against, options=metric.options)


def scoring(ctx: Context, subject: Subject, data: Result[Sampled], expected: Files) -> Action[Measurement]:
    """It lacks only the outputs."""
    model = subject.variant.model
    adapter, files = _adapter(ctx, model)
    metrics: list[Metric] = list(model.validate.metrics)
    if adapter["type"] == "ssd" and not any(metric.type == "agreement" for metric in metrics):
        metrics.append(TABLES["agreement"]())
    request = Scoring(
        kinds={"outputs": {}, "rows": []},
        shares=[],
        signature=subject.ir.signature,
        adapter=adapter,
        metrics=[_requested(model, metric) for metric in metrics],
        classes=data.data["classes"],
        rgb=any(isinstance(step, BgrToRgb) for step in model.validate.preprocessing),
    )
    files |= inputs_of(data) | expected | stream(data, "truth", "the annotation")
    toolchain = media.toolchain((), libraries=any(metric.needs_cocotools for metric in metrics))
    return Action.of(SCORE, toolchain, files, request, uses=tuple(f"validate.metrics.{m.type}" for m in metrics))


def predicting(ctx: Context, subject: Subject, data: Result[Sampled], labels: Files, top_k: int) -> Action[Predicted]:
    adapter, files = _adapter(ctx, subject.variant.model)
    request = Predicting(signature=subject.ir.signature, adapter=adapter, top_k=top_k)
    return Action.of(PREDICT, media.toolchain(labels), files | labels | inputs_of(data), request)


class Uncovered(Exception):
    """The emulator could not run the blob, for the reason given."""


def run_once(ctx: Context, subject: Subject, runner: Runner, data: Result[Sampled], reading: Action[Data]) -> Run[Data]:
    ran = ctx.run(subject.completed(runner.action, inputs_of(data)))
    if "not_covered" in ran.data:
        raise Uncovered(f"The emulator does not cover {ran.data['not_covered']}")
    outputs = stream(ran, "outputs", "the artifact's outputs")
    if restoring := subject.artifact.restoring:
        outputs = stream(ctx.run(replace(restoring, inputs=outputs)), "outputs", "the artifact's outputs")
    return Run(runner, ran.data, ctx.run(replace(reading, inputs=reading.inputs | outputs)), outputs)


def run(
    ctx: Context,
    subject: Subject,
    runner: Runner,
    data: Result[Sampled],
    reading: Action[Data],
    agrees: Callable[[Run[Data]], bool],
) -> Run[Data]:
    """Runs the artifact, or its proxy if the emulator cannot. What a blob that ran has given is final."""
    try:
        first = run_once(ctx, subject, runner, data, reading)
        if not runner.second_opinion or agrees(first):
            return first
    except Uncovered as why:
        if asked := evidence.asked_for(subject.variant):
            message = f'evidence = "{asked}" needs the blob to run. {why}. Attach a stick, or drop the key.'
            raise TaskError(message) from None
        if not runner.fallback:
            nothing = f"{why}, and a blob without its IR has no proxy. Attach a stick, or give its model."
            raise evidence.unchecked(subject.variant, nothing) from None
        ctx.note(f"{why}, so the blob did not run: its lowered IR ran on the CPU in its place.")
        return run(ctx, subject, runner.fallback, data, reading, agrees)
    except TaskError as error:
        if not runner.second_opinion or not error.log or isinstance(error, OutOfTime):
            raise
    # The 2021.4 CPU plugin has faults of its own, so the lowered IR is also tried on today's before it is blamed.
    second = run_once(ctx, subject, runner._replace(action=runner.second_opinion), data, reading)
    if agrees(second):
        ctx.note("The 2021.4 CPU plugin fails on the lowered IR; today's CPU plugin runs it right, and was the proxy.")
    return second


def timed(ctx: Context, subject: Subject, done: Run[Any], data: Result[Sampled]) -> Timed:
    if "latency_ms" in done.inferred:
        return {"latency_ms": done.inferred["latency_ms"], "profile": []}
    action = cast(Action[Timed], replace(done.runner.action, kind=TIME.at(done.runner.action.module).kind, alone=True))
    return ctx.run(subject.completed(action, stream(data, "first", "the first sample"))).data
