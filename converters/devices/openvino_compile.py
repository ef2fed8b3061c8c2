"""Compiles and exports a blob with today's OpenVINO; or, given a blob, imports and describes it."""

from __future__ import annotations

import io
import os

from ..ir import inference, preprocessing
from ..ir.api import Output, shape_of, type_name
from ..protocol import Failure, Json, gist
from . import openvino_core


def _describe(port: Output) -> Json:
    shape = shape_of(port) or []
    layout = preprocessing.guess_layout(shape, "ir")
    name = min(port.get_names(), key=len)
    return {"name": name, "shape": shape, "layout": layout, "memory_order": layout, "precision": type_name(port)}


def run(options: Json) -> Json:
    device = options["device"]
    core, settings = openvino_core.open_core(options, need_device=not options.get("offline"))
    if os.path.exists("in/model.blob"):
        compiled = openvino_core.import_blob(core, device, settings)
        return {"tensors": {side: list(map(_describe, getattr(compiled, side))) for side in ("inputs", "outputs")}}
    try:
        model = inference.read(core)
        if shapes := options.get("shapes"):
            model.reshape(shapes)
        compiled = core.compile_model(openvino_core.prepared(model, options), device, settings)
    except RuntimeError as error:
        advice = "Give a library for a custom operation as cpu_extensions, or cut it off with mo_params.output."
        raise Failure(f"{device} cannot compile the model: {gist(error, 3)}\n{advice}") from error
    blob = io.BytesIO()
    compiled.export_model(blob)
    with open("out/model.blob", "wb") as file:
        file.write(blob.getbuffer())
    devices = [device] if options.get("offline") else openvino_core.execution_devices(compiled)
    return {"tensors": options["tensors"], "devices": devices, "settings": options["settings"]}
