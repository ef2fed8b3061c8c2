"""INT8: post-training quantisation of the FP32 IR."""

from irforge.base.contracts import QUANTIZE, Signed
from irforge.engine.action import Action
from irforge.rules import samples
from irforge.rules.context import Context
from irforge.rules.products import Ir, ir_files
from irforge.spec.manifest.model import Variant


def run(ctx: Context, variant: Variant, ir: Ir) -> Ir:
    data = samples.for_calibration(ctx, variant.model, ir.signature, samples.calibration_of(variant.model).samples)
    result = ctx.run(Action.of(QUANTIZE, "openvino-nncf", ir.files | data, Signed(signature=ir.signature)))
    return ir._replace(files=ir_files(result), unquantised=ir.files, converter=f"{ir.converter}, then NNCF")
