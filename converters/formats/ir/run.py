"""The action that runs an IR on the CPU in FP32, as a check of the IR itself."""

from typing import cast

from ...contracts import Inferred, Interface, Nothing
from ...graphs import inference
from ...runtime import streams
from ...runtime.stepping import Stepper
from .contracts import RUN_IR


@RUN_IR.serve
def run(request: Nothing) -> Inferred:
    signature = cast(Interface, request)["signature"]
    streams.write_all("outputs", Stepper(inference.on_the_cpu(inference.read(), signature), signature))
    return {}
