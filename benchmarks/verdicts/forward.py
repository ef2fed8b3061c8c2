"""Runs IRs in FP32, inside the OpenVINO toolchain. Its argument is a JSON file of [xml, data, state, result] lists."""

import json
import os
import sys
from pathlib import Path

import numpy as np
import openvino

# Without the second, a quantised model would run in 8-bit kernels.
_FP32 = {"INFERENCE_PRECISION_HINT": "f32", "LP_TRANSFORMS_MODE": "NO", "INFERENCE_NUM_THREADS": 1}


def forward(core: openvino.Core, xml: str, data: str, state: dict[str, str]) -> dict[str, np.ndarray]:
    """Each output that is not state, by each of its names, with an axis of samples in front."""
    model = core.compile_model(xml, "CPU", _FP32)
    (fed,) = (port for port in model.inputs if not port.get_names() & state.keys())
    carried = {name: np.zeros(model.input(name).shape, np.float32) for name in state}
    outputs = {port: [] for port in model.outputs if not port.get_names() & set(state.values())}
    for sample in np.load(data):
        results = model({fed: sample[None].astype(fed.element_type.to_dtype()), **carried})
        carried = {name: results[model.output(source)] for name, source in state.items()}
        for port, values in outputs.items():
            values.append(results[port][0])
    return {name: np.stack(values) for port, values in outputs.items() for name in sorted(port.get_names())}


def main() -> None:
    core = openvino.Core()
    for xml, data, state, result in json.loads(Path(sys.argv[1]).read_text()):
        partial = Path(result).with_suffix(f".{os.getpid()}.npz")
        np.savez(partial, **forward(core, xml, data, state))
        partial.rename(result)


if __name__ == "__main__":
    main()
