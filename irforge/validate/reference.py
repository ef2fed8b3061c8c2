"""Runs what an artifact is compared with."""

from irforge.base.errors import TaskError
from irforge.converters.contracts import REFERENCE, TRACE, Reference, Traced, Tracing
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


def outputs(ctx: Context, model: Model, ir: Ir, data: Result[Sampled]) -> tuple[Files, str]:
    """Return the stream of expected outputs, if there are any, and what to call their origin."""
    if model.validate.expected:
        return stream(data, "expected", "the expected outputs"), "the expected outputs"
    if tool := ir.source.reference:
        against, (files, request) = f"the {ir.source.form['framework']} source", _source(ctx, model, ir)
        action = Action.of(
            REFERENCE.at(tool.kind), tool.toolchain, files | inputs_of(data), request, warm=_warm(ir, tool)
        )
        try:
            result = ctx.run(action)
        except TaskError as error:
            advice = "To validate without running the source, give validate.data and validate.expected."
            raise TaskError(f"The source model does not run: {error}\n{advice}", log=error.log) from None
    elif ir.files:
        against, (files, request) = "the IR on the CPU", _source(ctx, model, ir)
        files |= worker_params(ctx, model)[1] | inputs_of(data) | extensions.for_the_cpu(ctx, model)
        result = ctx.run(Action.of(REFERENCE.at("formats.ir.reference"), "openvino", files, request))
    else:
        return {}, "the annotation"
    return stream(result, "expected", "the source's outputs"), against
