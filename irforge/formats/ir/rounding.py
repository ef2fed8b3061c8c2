"""Measures what rounding an IR's weights to FP16 does to an output, and which layer feels it most."""

import contextlib

from irforge.base.errors import InternalError, TaskError
from irforge.converters.validate.compare.contracts import ROUND_WEIGHTS, Rounded, Rounding
from irforge.engine.action import Action
from irforge.formats.ir import conversion
from irforge.rules import extensions
from irforge.spec.manifest.model import Variant
from irforge.validate.bench import Bench
from irforge.validate.measuring import Subject, inputs_of
from irforge.validate.verdict import Verdict


def weights(bench: Bench, subject: Subject, verdict: Verdict) -> Rounded | None:
    """Return what rounding the weights does on the worst sample, or None if there is no FP32 form to start from."""
    variant, ir, ctx = subject.variant, subject.ir, bench.ctx
    if not verdict.wrong or variant.precision == "INT8" or not ir.files:
        return None
    name, finding = verdict.wrong
    request = Rounding(
        signature=ir.signature,
        step=finding.step or 0,
        output=name,
        parts=bench.surveyed["outputs"].get(name),
        element=finding.point["index"] if finding.point else None,
    )
    with contextlib.suppress(TaskError, InternalError):
        files = conversion.run(ctx, Variant(variant.model, "FP32")).product.files | inputs_of(bench.data)
        files |= {f"tested/{name}": file for name, file in ir.files.items()} | extensions.for_the_cpu(
            ctx, variant.model
        )
        return ctx.run(Action.of(ROUND_WEIGHTS, "openvino", files, request)).data
    return None


def sensitive(rounded: Rounded) -> str:
    if not (layers := rounded["layers"]):
        return ""
    first = layers[0]
    return (
        f' The most sensitive layer is "{first["layer"]}": its weights give {first["share"]:.0%} of the squared error.'
    )
