"""TI's onnxruntime-tidl: compiles by running calibration frames, and measures by emulation on the host."""

from __future__ import annotations

import os

import onnx
import onnxruntime

from .. import streams
from ..protocol import Failure, Json, Unavailable
from ..references.onnx import cut
from ..scoring.measure import measure
from ..stepping import Stepper
from .ort import open_session, source_runner

_CPU: tuple[str, Json] = ("CPUExecutionProvider", {})


def _compile(options: Json, given: Json) -> Json:
    path, inputs, outputs = cut(options, fixed_shapes=True)
    os.makedirs("out/artifacts")
    onnx.save(onnx.shape_inference.infer_shapes(onnx.load(path)), "out/model.onnx")  # TI's importer needs every shape.
    frames = sum(chunk.meta["steps"] for chunk in streams.read("inputs"))
    given = {
        **given,
        "artifacts_folder": os.path.abspath("out/artifacts"),
        "advanced_options:calibration_frames": frames,
    }
    session = open_session("out/model.onnx", [("TIDLCompilationProvider", given), _CPU], onnxruntime.SessionOptions())
    names = {"inputs": inputs, "outputs": outputs}
    stepper = Stepper(source_runner(session, names, options["signature"]), options["signature"])
    for chunk in streams.read("inputs"):  # The last frame sets off the import.
        stepper(chunk)
    if not any(name.endswith(".bin") for name in os.listdir("out/artifacts")):
        raise Failure("TIDL took no part of the model, so all of it would run on the Arm cores. The log says why.")
    return {"names": names}


def run(options: Json) -> Json:
    tools = os.environ.get("TIDL_TOOLS_PATH", "")
    if not os.path.isdir(tools):
        raise Unavailable(
            'TIDL_TOOLS_PATH is not a folder. Set it in [toolchains.tidl]: env = { TIDL_TOOLS_PATH = "…" }.'
        )
    os.environ["SOC"] = options["soc"] or os.environ.get("SOC", "")
    given = {**options["settings"], "tidl_tools_path": tools}
    if "names" not in options:
        return _compile(options, given)
    given["artifacts_folder"] = os.path.abspath("in/artifacts")
    session = open_session("in/model.onnx", [("TIDLExecutionProvider", given), _CPU], onnxruntime.SessionOptions())
    return measure(source_runner(session, options["names"], options["signature"]), options)
