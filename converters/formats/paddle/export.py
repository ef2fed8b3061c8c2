"""Writes a Paddle 3 model as ONNX, since OpenVINO reads only the earlier form."""

import os

import paddle2onnx

from ...contracts import EXPORT, Exported, SourceModel
from .programs import Program

_OPSET = 17


@EXPORT.serve
def run(request: SourceModel) -> Exported:
    source = Program(request)
    prefix = source.saved()
    weights = f"{prefix}.pdiparams" if os.path.exists(f"{prefix}.pdiparams") else ""
    # Its optimiser would install packages from the network. It aborts on an operation that it lacks.
    paddle2onnx.export(f"{prefix}.json", weights, "out/model.onnx", _OPSET, optimize_tool=None)
    outputs = {name: f"fetch_name_{index}" for index, name in enumerate(source.outputs)}
    ends = {"inputs": {name: name for name in source.inputs}, "outputs": outputs}
    return {"form": {"framework": "onnx", "path": "model.onnx", "ends": ends}}
