"""The end of the convert stage: for INT8, post-training quantisation of the FP32 IR."""

from pathlib import Path
from typing import Any

from irforge.base.contracts import QUANTIZE, Quantising, Scope
from irforge.engine.action import Action
from irforge.rules import advised, samples
from irforge.rules.context import Context
from irforge.rules.products import Ir, Made, ir_files
from irforge.spec.manifest.model import Variant
from irforge.spec.manifest.schema import Quantize


def _action(ctx: Context, variant: Variant, ir: Ir) -> Action[Any]:
    model = variant.model
    given = model.table.quantize or Quantize()
    scope = given.ignored_scope
    ignored = Scope(names=scope.names, patterns=scope.patterns, types=scope.types) if scope else None
    request = Quantising(signature=ir.signature, preset=given.preset, ignored=ignored)
    if given.max_drop is not None:
        from irforge.rules import quantize_within

        return quantize_within.action(ctx, variant, ir, request, given.max_drop)
    data = samples.for_calibration(ctx, model, ir.signature, model.calibration.samples)
    return Action.of(QUANTIZE, "openvino-nncf", ir.files | data, request)


def converted(ctx: Context, variant: Variant) -> Made[Ir]:
    made = advised.convert(ctx, variant)
    if variant.precision != "INT8" or made.skipped:
        return made
    ir = made.product
    files = ir_files(ctx.run(_action(ctx, variant, ir)))
    ir = ir._replace(files=files, unquantised=ir.files, converter=f"{ir.converter}, then NNCF")
    return Made(ir, {Path(name).suffix: file for name, file in files.items()})
