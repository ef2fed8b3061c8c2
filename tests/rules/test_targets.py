"""Targets beyond CPU and MYRIAD. TI's SDK and Intel's archives cannot be had, so stand-ins take their calls."""

import json
import shutil

import numpy as np
import pytest

from irforge.engine import hosts
from irforge.engine.toolchains import table
from tests import networks
from tests.project import ROOT, in_toolchain


@pytest.fixture
def digits(project):
    project.with_examples().manifest((ROOT / "irforge/starter/models.toml").read_text())
    return project


def add(project, text):
    with open(project / "models.toml", "a") as file:
        file.write(f"\n{text}\n")


@pytest.mark.skipif(
    bool(hosts.facts("GPU")["drivers"] or hosts.facts("NPU")["cards"]), reason="this machine has the device"
)
def test_an_absent_device_fails_at_once_or_is_skipped_if_optional(digits):
    advice = {
        "GPU": "OpenCL",
        "HETERO:GPU,CPU": "OpenCL",
        "TIDL": "edgeai-tidl-tools",
        "HDDL": "2022.3",
        "FPGA": "2020.3",
    }
    run = digits.run("target=" + ";".join(advice), expect=1)
    for target, words in advice.items():
        assert run.task("compile", target=target)["status"] == "failed"
        assert words in run.task("compile", target=target)["reason"]
    add(digits, "[targets.GPU]\noptional = true")
    assert digits.run("target=GPU").having("skipped") == {"compile:digits:GPU", "validate:digits:GPU"}


@pytest.mark.skipif(not hosts.facts("GPU")["drivers"], reason="needs a GPU with an OpenCL driver")
def test_gpu(digits):
    add(digits, '[targets.GPU]\nenable_profiling = true\npriority_mode = "high"\nenable_parallelisation = true')
    task = digits.run("target=GPU").task("validate")
    assert task["evidence"] == "device" and (digits / task["outputs"][0]).exists()


def test_onnx_runtime(digits):
    add(digits, '[targets.ORT]\ndevice_kind = 1\ninputs = ["image"]\noutputs = ["prob"]')
    add(digits, '[targets.directx]\ndevice = "ORT"\ndevice_kind = 3')
    run = digits.run("target=ORT,directx", expect=1)
    assert run.task("validate", target="ORT")["metrics"]["accuracy@top1"] > 0.95
    assert (digits / run.task("compile", target="ORT")["outputs"][0]).read_bytes()[4:8] == b"ORTM"
    assert "no DmlExecutionProvider" in run.task("compile", target="directx")["reason"]
    tensor = digits.sidecar("digits", "ORT")["inputs"][0]
    assert (tensor["preprocessing"], tensor["preprocessing_to_apply"]["mean"]) == (None, [127.5])


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("wine"), reason="needs Wine")
def test_npu_under_wine(digits):
    add(digits, '[targets.NPU]\nplatform = "3720"\n[targets.lunar]\ndevice = "NPU"\nplatform = 4000')
    run = digits.run("target=NPU,lunar")
    blobs = [(digits / run.task("compile", target=target)["outputs"][0]).read_bytes() for target in ("NPU", "lunar")]
    assert blobs[0] != blobs[1] and all(b"\x7fELF" in blob for blob in blobs)
    assert run.task("validate", target="NPU")["evidence"] == "proxy"


TIDL_STAND_IN = """
import json, os, onnxruntime as real
Session = real.InferenceSession
real.get_available_providers = lambda: ["TIDLCompilationProvider", "TIDLExecutionProvider", "CPUExecutionProvider"]
class InferenceSession(Session):
    def __init__(self, path, settings, providers):
        (self.name, self.given), self.frames = providers[0], 0
        assert self.name == "TIDLCompilationProvider" or os.path.exists(self.given["artifacts_folder"] + "/net.bin")
        super().__init__(path, settings, providers=["CPUExecutionProvider"])
    def get_providers(self):
        return [self.name]
    def run(self, *arguments):
        self.frames += 1
        if self.frames == self.given.get("advanced_options:calibration_frames"):
            json.dump({**self.given, "soc": os.environ["SOC"]}, open(self.given["artifacts_folder"] + "/net.bin", "w"))
        return super().run(*arguments)
real.InferenceSession = InferenceSession
"""


def test_tidl_calls_with_a_stand_in(digits):
    in_toolchain("openvino", "true")
    digits.write("sdk/sitecustomize.py", TIDL_STAND_IN)
    (digits / "tools").mkdir()
    variables = f'{{ PYTHONPATH = "{digits / "sdk"}", TIDL_TOOLS_PATH = "{digits / "tools"}" }}'
    add(digits, f'[toolchains.tidl]\npython = "{table.folder_of("openvino")}/bin/python"\nenv = {variables}')
    add(
        digits,
        '[targets.TIDL]\nsoc = "am68pa"\ncalibration_frames = 7\nquantRangeExpansionFactor = 1.5\nmaxPreEmptDelay = 2',
    )
    task = digits.run("target=TIDL").task("validate")
    assert (task["evidence"], task["metrics"]["samples"]) == ("proxy", 293)
    artifact = digits / "cache/blobs/digits/FP16/TIDL/digits-artifacts/net.bin"
    wanted = {"soc": "am68pa", "tensor_bits": 8, "quant_range_expansion_factor": 1.5}
    assert json.loads(artifact.read_text()).items() >= wanted.items()
    artifact.unlink()
    assert digits.run("target=TIDL").having("restored") == {"compile:digits:TIDL"}
    digits.run("clean")
    assert digits.outputs() == {}


COMPILE_TOOL = """#!/usr/bin/env python3
import json, os, sys
given = dict(zip(sys.argv[1::2], sys.argv[2::2]))
blob = {**given, "config": open(given["-c"]).read(), "bitstream": open(os.environ["DLA_AOCX"]).read()}
blob.update(xml=open(given["-m"]).read(), bin=open(given["-m"][:-3] + "bin", "rb").read().hex())
json.dump(blob, open(given["-o"], "w"))
"""
ARCHIVE_RUNTIME = """
import json, openvino.inference_engine as engine
class IECore(engine.IECore):
    def import_network(self, path, device, settings):
        blob = json.load(open(path))
        network = self.read_network(blob["xml"].encode(), bytes.fromhex(blob["bin"]), init_from_buffer=True)
        return self.load_network(network, "CPU")
engine.IECore = IECore
"""


def test_archive_calls_with_a_stand_in(digits):
    in_toolchain("myriad", "true")
    archive = digits / "intel openvino $HOME"
    digits.write(archive / "tools/compile_tool/compile_tool", COMPILE_TOOL).chmod(0o755)
    digits.write(archive / "python/sitecustomize.py", ARCHIVE_RUNTIME)
    digits.write(
        archive / "setupvars.sh",
        f"export PATH='{table.folder_of('myriad')}/bin':$PATH PYTHONPATH='{archive}/python' LD_LIBRARY_PATH='{table.folder_of('myriad')}/lib'",
    )
    digits.write("board.aocx", "gates")
    options = (
        'bitstream = "board.aocx"\ninput_precision = "FP32"\noutput_precision = "FP32"\ndevice_config = { A = "b" }'
    )
    add(digits, f"[targets.FPGA]\narchive = '{archive}'\n{options}")
    assert digits.run("target=FPGA").task("validate")["metrics"]["accuracy@top1"] > 0.95
    blob = json.loads((digits / "cache/blobs/digits/FP16/FPGA/digits.blob").read_text())
    assert (
        blob.items() >= {"-d": "FPGA", "-iop": "image:FP32,prob:FP32", "config": "A b\n", "bitstream": "gates"}.items()
    )
    assert 'version="10"' in blob["xml"]


def test_a_compiled_cpu_blob_can_be_the_source(digits):
    digits.run("compile", "target=CPU")
    shutil.copy(digits / "cache/blobs/digits/FP16/CPU/digits.blob", digits.root)
    digits.edit("models.toml", 'onnx_model = "models/digits.onnx"\nmo_params', 'model = "digits.blob"\n#')
    digits.edit("models.toml", ", max_drop = 0.005", "")
    run = digits.run()
    assert run.task("validate", target="CPU")["metrics"]["accuracy@top1"] > 0.95
    assert run.task("compile", target="MYRIAD")["status"] == "skipped"


def test_targets_and_adapters_load_from_entry_points(digits):
    digits.write("site/extra-1.dist-info/METADATA", "Name: extra\nVersion: 1\n")
    digits.write(
        "site/extra-1.dist-info/entry_points.txt",
        "[irforge.targets]\nTWIN = twin\n[irforge.adapters]\nlast = last:adapt\n",
    )
    digits.write(
        "site/twin.py", "from irforge.targets.myriad import *\nfrom irforge.targets.myriad import compile, runner\n"
    )
    digits.write(
        "site/last.py", "def adapt(outputs, options):\n    return {'scores': outputs['prob'] * options['sign']}\n"
    )
    digits.edit("models.toml", '"classification"', '{ type = "last", sign = -1 }')
    task = digits.run("target=twin", env={"PYTHONPATH": str(digits / "site")}, expect=1).task("validate", target="TWIN")
    assert task["metrics"]["accuracy@top1"] < 0.05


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
