"""For a model that is only IR: that IR on the CPU, in FP32."""

from __future__ import annotations

from ..contracts import IR_REFERENCE, Nothing, Signed
from ..ir import inference
from ..runtime import streams
from ..runtime.stepping import Stepper


@IR_REFERENCE.serve
def run(options: Signed) -> Nothing:
    signature = options["signature"]
    streams.write_all("expected", Stepper(inference.on_the_cpu(inference.read(), signature), signature))
    return {}
