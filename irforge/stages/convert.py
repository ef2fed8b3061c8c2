"""The end of the convert stage: for INT8, post-training quantisation of the FP32 IR."""

from pathlib import Path
from typing import Any, cast

from msgspec.structs import replace

from irforge.engine.action import Action
from irforge.formats.ir.contracts import QUANTIZE, Quantising, Scope
from irforge.rules.context import Context
from irforge.rules.products import Ir, Made, ir_files
from irforge.spec.manifest.model import Variant
from irforge.spec.manifest.schema import Precision, Quantize, ReadyIr
from irforge.stages import advised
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


def _ready_made(ctx: Context, variant: Variant, given: ReadyIr) -> Made[Ir]:
    """The IR that its authors made for this precision. An INT8 one is still judged against `model`."""
    sources = {"model": given.model} | ({"weights": given.weights} if given.weights else {})
    made = advised.convert(ctx, replace(variant, model=replace(variant.model, sources=sources)))
    if variant.precision != "INT8":
        return made
    plain = advised.convert(ctx, variant).product
    return made._replace(product=made.product._replace(source=plain.source, unquantised=plain.files))


def converted(ctx: Context, variant: Variant) -> Made[Ir]:
    if given := variant.model.table.irs.get(cast(Precision, variant.precision)):
        return _ready_made(ctx, variant, given)
    made = advised.convert(ctx, variant)
    if variant.precision != "INT8" or made.skipped:
        return made
    ir = made.product
    files = ir_files(ctx.run(_action(ctx, variant, ir)))
    ir = ir._replace(files=files, unquantised=ir.files, converter=f"{ir.converter}, then NNCF")
    return Made(ir, {Path(name).suffix: file for name, file in files.items()})
