"""Quantises the FP32 IR to INT8 with NNCF, for the targets that have no quantiser of their own."""

from typing import Any

from irforge.converters.formats.ir.contracts import QUANTIZE, Quantising, Scope
from irforge.engine.action import Action
from irforge.rules.context import Context
from irforge.rules.products import Ir, ir_files
from irforge.spec.manifest.model import Variant
from irforge.spec.manifest.schema import Quantize
from irforge.validate.data import samples


def _action(ctx: Context, variant: Variant, ir: Ir) -> Action[Any]:
    model = variant.model
    given = model.table.quantize or Quantize()
    scope = given.ignored_scope
    ignored = Scope(names=scope.names, patterns=scope.patterns, types=scope.types) if scope else None
    request = Quantising(signature=ir.signature, preset=given.preset, ignored=ignored)
    if given.max_drop is not None:
        from irforge.formats.ir import quantize_within

        return quantize_within.action(ctx, variant, ir, request, given.max_drop)
    data = samples.for_calibration(ctx, model, ir.signature, model.calibration.samples)
    return Action.of(QUANTIZE, "openvino-nncf", ir.files | data, request)


def quantised(ctx: Context, variant: Variant, ir: Ir) -> Ir:
    files = ir_files(ctx.run(_action(ctx, variant, ir)))
    return ir._replace(files=files, unquantised=ir.files, converter=f"{ir.converter}, then NNCF")
