"""INT8: post-training quantisation of the FP32 IR."""

from irforge.engine.action import Action
from irforge.steps import samples
from irforge.steps.job import Job
from irforge.steps.products import Ir, ir_files


def run(job: Job, ir: Ir) -> Ir:
    data = samples.prepare(job, ir.signature, None, purpose="calibration")
    files = ir.files | samples.stream(data, "inputs", "the calibration data")
    result = job.run(Action("ir.quantize", "openvino-nncf", files, {"signature": ir.signature}))
    return ir._replace(files=ir_files(result), unquantised=ir.files, converter=f"{ir.converter}, then NNCF")
