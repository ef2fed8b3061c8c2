"""For a model that is only IR: that IR on the CPU, in FP32."""

from __future__ import annotations

from ..ir import inference
from ..protocol import Json
from ..stepping import Stepper
from . import base


def run(options: Json) -> Json:
    signature = options["signature"]
    base.write_expected(Stepper(inference.on_the_cpu(inference.read(), signature), signature))
    return {}
