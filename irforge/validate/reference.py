"""Runs what an artifact is compared with."""

from msgspec.structs import replace

from irforge.base.errors import TaskError
from irforge.converters.contracts import REFERENCE, TRACE, Noted, Reference, Traced, Tracing
from irforge.converters.validate.data.contracts import Sampled
from irforge.engine.action import Action, Files, Result
from irforge.rules import extensions
from irforge.rules.context import Context
from irforge.rules.params import worker_params
from irforge.rules.products import Ir, Tool, stream
from irforge.spec.manifest.model import Model
from irforge.validate.measuring import inputs_of


def _source(ctx: Context, model: Model, ir: Ir) -> tuple[Files, Reference]:
    params, option_files = worker_params(ctx, model)
    counts = {name: file for name, file in option_files.items() if "counts" in name}
    return ir.source.files | counts, {"form": ir.source.form, "params": params, "signature": ir.signature}


def _warm(ir: Ir, tool: Tool) -> tuple[str, ...]:
    """Return the imports for the reference. Only a frozen graph runs on a part of TensorFlow."""
    form = ir.source.form
    whole = form["framework"] == "tf" and (form["format"] in ("saved_model", "meta") or "checkpoint" in form)
    return ("runtime.streams", f"{tool.kind}:whole") if whole else tool.warm


def traced(ctx: Context, model: Model, ir: Ir, tool: Tool, layers: Files, tolerance: float) -> Traced:
    files, request = _source(ctx, model, ir)
    tracing: Tracing = {**request, "tolerance": tolerance}
    return ctx.run(Action.of(TRACE.at(tool.kind), tool.toolchain, files | layers, tracing, warm=_warm(ir, tool))).data


def _action(ctx: Context, model: Model, ir: Ir, data: Result[Sampled]) -> Action[Noted]:
    files, request = _source(ctx, model, ir)
    files |= inputs_of(data)
    if tool := ir.source.reference:
        return Action.of(REFERENCE.at(tool.kind), tool.toolchain, files, request, warm=_warm(ir, tool))
    files |= worker_params(ctx, model)[1] | extensions.for_the_cpu(ctx, model)
    return Action.of(REFERENCE.at("formats.ir.reference"), "openvino", files, request)


def outputs(ctx: Context, model: Model, ir: Ir, data: Result[Sampled]) -> tuple[Files, str]:
    """Return the stream of expected outputs, if there are any, and what to call their origin."""
    if model.validate.expected:
        return stream(data, "expected", "the expected outputs"), "the expected outputs"
    if not (ir.source.reference or ir.files):
        return {}, "the annotation"
    try:
        result = ctx.run(_action(ctx, model, ir, data))
    except TaskError as error:
        if not ir.source.reference:
            raise
        advice = "To validate without running the source, give validate.data and validate.expected."
        raise TaskError(f"The source model does not run: {error}\n{advice}", log=error.log) from None
    against = f"the {ir.source.form['framework']} source" if ir.source.reference else "the IR on the CPU"
    return stream(result, "expected", "the source's outputs"), against


def nudged(ctx: Context, model: Model, ir: Ir, data: Result[Sampled]) -> Files:
    """Return, in the form of an artifact's, the source's outputs where a few input values are off by one level."""
    action = _action(ctx, model, ir, data)
    result = ctx.run(replace(action, options={**action.options, "nudged": True}))
    return {"streams/outputs.stream": result.file("expected.stream", "the source's outputs")}
