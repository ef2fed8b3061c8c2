"""Compiles and exports a blob with today's OpenVINO; or, given a blob, imports and describes it."""

import io

from ...contracts import Failure, Port, Ports, gist
from ...graphs import inference, preprocessing
from ...graphs.api import Output, shape_of, type_name
from . import core as openvino_core
from . import cpu_precision
from .contracts import OPENVINO_ADOPT, OPENVINO_COMPILE, OnDevice, OpenVinoCompilation, OpenVinoCompiled


def _describe(port: Output) -> Port:
    shape = shape_of(port) or []
    layout = preprocessing.guess_layout(shape, "ir")
    name = min(port.get_names(), key=len)
    return {"name": name, "shape": shape, "layout": layout, "memory_order": layout, "precision": type_name(port)}


@OPENVINO_ADOPT.serve
def adopt(options: OnDevice) -> Ports:
    core, settings = openvino_core.open_core(options)
    compiled = openvino_core.import_blob(core, options["device"], settings)
    return {"inputs": list(map(_describe, compiled.inputs)), "outputs": list(map(_describe, compiled.outputs))}


@OPENVINO_COMPILE.serve
def run(options: OpenVinoCompilation) -> OpenVinoCompiled:
    device = options["device"]
    core, settings = openvino_core.open_core(options, need_device=not options.get("offline"))
    try:
        model = inference.read(core)
        if shapes := options.get("shapes"):
            model.reshape(shapes)
        notes = [note.told() for note in openvino_core.spare_the_cpu(core, model, options)]
        cpu_precision.keep(core, model, options["settings"].get("CPU", {}))
        compiled = core.compile_model(openvino_core.prepared(model, options, options["tensors"]), device, settings)
    except RuntimeError as error:
        raise Failure(
            f"{device} cannot compile the model: {gist(error, 3)}\nGive a library for a custom operation as "
            "cpu_extensions, or cut it off with mo_params.output."
        ) from error
    blob = io.BytesIO()
    compiled.export_model(blob)
    with open("out/model.blob", "wb") as file:
        file.write(blob.getbuffer())
    devices = [device] if options.get("offline") else openvino_core.execution_devices(compiled)
    return {"devices": devices, "settings": options["settings"], "notes": notes}
