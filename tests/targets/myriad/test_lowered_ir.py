import numpy as np
import pytest

from tests import networks
from tests.project import in_toolchain

ON_2021 = """
import json, numpy as np
from openvino.inference_engine import IECore
core, stem = IECore(), "cache/blobs/m/FP16/MYRIAD/m"
described = json.load(open(stem + ".json"))["lowered_ir"]
network = core.read_network(stem + ".xml", stem + ".bin")
assert [[name, port.input_data.shape] for name, port in network.input_info.items()] == [[t["name"], t["shape"]] for t in described["inputs"]]
np.save("out.npy", core.load_network(network, "CPU", {"ENFORCE_BF16": "NO"}).infer({"x": np.load("x.npy").transpose(0, 3, 1, 2)})["y"])
"""


def test_the_lowered_ir_on_request(project):
    nodes = [networks.node("Softmax", ["x"], ["y"], axis=-1)]
    networks.save(project / "m.onnx", nodes, {"x": [1, 5, 6, 3]}, ["y"])
    np.save(project / "x.npy", x := np.random.default_rng(0).normal(size=(1, 5, 6, 3)).astype(np.float32))
    manifest = '[models.m]\nonnx_model = "m.onnx"\ntargets = [{ name = "MYRIAD", lowered_ir = true }]'
    assert project.manifest(manifest).run().task("validate")["ran_on"] == "emulator"
    assert project.sidecar("m")["lowered_ir"]["inputs"] == [{"name": "x", "shape": [1, 3, 5, 6], "layout": "NCHW"}]
    in_toolchain("myriad", "python", "-c", ON_2021, cwd=project.root)
    assert np.load(project / "out.npy") == pytest.approx(np.exp(x) / np.exp(x).sum(-1, keepdims=True), abs=1e-5)
    project.edit("models.toml", "true", "false")
    project.run()
    assert sorted(path.name for path in project.blob("m").parent.iterdir()) == ["m.blob", "m.json"]
