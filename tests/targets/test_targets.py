"""Targets beyond CPU and MYRIAD. TI's SDK and Intel's archives cannot be had, so stand-ins take their calls."""

import json
import shutil

import numpy as np
import pytest

import irforge
from converters.targets.myriad.blob.header import read_header
from irforge.rules import targets
from irforge.targets import tidl
from tests import networks, stand_ins
from tests.project import ROOT, in_toolchain


@pytest.fixture
def digits(project):
    project.with_examples().manifest((ROOT / "irforge/starter/models.toml").read_text())
    return project


def add(project, text):
    with open(project / "models.toml", "a") as file:
        file.write(f"\n{text}\n")


@pytest.mark.skipif(
    bool(targets.host("GPU")["drivers"] or targets.host("NPU")["cards"]), reason="this machine has the device"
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


@pytest.mark.skipif(not targets.host("GPU")["drivers"], reason="needs a GPU with an OpenCL driver")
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


def test_tidl_calls_with_a_stand_in(digits):
    library = stand_ins.tidl(digits)
    digits.write("ssd.prototxt", "anchors")
    options = """
        [targets.TIDL]
        soc = "am68pa"
        calibration_frames = 7
        accuracy_level = 2
        deny_list = ["Softmax", "Reshape"]
        quantRangeExpansionFactor = 1.5
        writeTraceLevel = 3
        maxPreEmptDelay = 2
        advanced_options = { "advanced_options:calibration_iterations" = 5, calibration_frames = 3 }
        object_detection = { meta_arch_type = 3, meta_layers_names_list = "ssd.prototxt", top_k = 200 }
    """
    digits.append("models.toml", options)
    run = digits.run("target=TIDL")
    assert (run.task("validate")["evidence"], run.task("validate")["metrics"]["samples"]) == ("proxy", 293)
    assert "no option for quantRangeExpansionFactor" in run.text and "calibration_frames has no effect" in run.text
    assert "advanced_options:calibration_frames" not in digits.sidecar("digits", "TIDL")["options"]
    artifact = digits / "cache/blobs/digits/FP16/TIDL/digits-artifacts/net.bin"
    wanted = {"soc": "am68pa", "tensor_bits": 8, "accuracy_level": 2, "quant_range_expansion_factor": 1.5}
    wanted |= {"debug_level": 4, "meta": "anchors", "object_detection:meta_arch_type": 3, "object_detection:top_k": 200}
    wanted |= {"advanced_options:calibration_iterations": 5, "advanced_options:calibration_frames": 7}
    wanted |= {"deny_list:layer_type": "Softmax, Reshape"}
    assert json.loads(artifact.read_text()).items() >= wanted.items()
    artifact.unlink()
    assert digits.run("target=TIDL").having("restored") == {"compile:digits:TIDL"}
    digits.write("ssd.prototxt", "other anchors")
    assert digits.actions("compile", "target=TIDL") == {"targets.tidl.session.compile"}
    digits.run("clean")
    assert digits.outputs() == {}
    library.unlink()
    assert "TIDLCompilationProvider could not be started" in digits.run("compile", "target=TIDL", expect=1).text


@pytest.mark.tier("quick")
@pytest.mark.parametrize(
    ("given", "level"),
    [
        *(({"debug_level": level}, level) for level in range(7)),
        ({"debugTraceLevel": 2}, 2),
        ({"debugTraceLevel": 5}, 6),
        ({"writeTraceLevel": 1}, 3),
        ({"debug_level": 2, "writeTraceLevel": 2}, 5),
    ],
)
def test_tidls_trace_levels_become_its_debug_level(given, level):
    assert tidl._debug_level(tidl.Options(**given)) == level


def test_archive_calls_with_a_stand_in(digits):
    archive = stand_ins.archive(digits, "intel openvino $HOME", "2020.3")
    digits.write("board.aocx", "gates")
    options = (
        'bitstream = "board.aocx"\ninput_precision = "FP32"\noutput_precision = "FP32"\ndevice_config = { A = "b" }'
    )
    add(digits, f"[targets.FPGA]\narchive = '{archive}'\n{options}")
    assert digits.run("target=FPGA").task("validate")["metrics"]["accuracy@top1"] > 0.95
    blob = json.loads((digits / "cache/blobs/digits/FP16/FPGA/digits.blob").read_text())
    wanted = {"-d": "FPGA", "-iop": "image:FP32,prob:FP32", "config": {"A": "b"}, "bitstream": "gates"}
    assert blob.items() >= wanted.items() and 'version="10"' in blob["xml"]


def test_archives_take_awkward_names_and_their_blobs_are_checked(project):
    nodes = [networks.node("Add", ["x:0", "mask:0"], ["sum"]), networks.node("Softmax", ["sum"], ["y, z"], axis=1)]
    inputs = {"x:0": [2, 3, 4, 5], "mask:0": [2, 3, 4, 5], "unread": [1]}
    networks.save(project / "m.onnx", nodes, inputs, ["y, z"])
    for name, release, ignored in (("new", "2022.3", ""), ("old", "2021.4", ""), ("deaf", "2022.3", "-il")):
        stand_ins.archive(project, name, release, ignored)
    mixed = 'input_precision = { "x:0" = "U8" }\ninput_layout = { "x:0" = "NHWC" }'
    targets = {
        "new": f'archive = "new"\n{mixed}',
        "old": 'archive = "old"\ninput_layout = "NHWC"',
        "mixed": f'archive = "old"\n{mixed}',
        "deaf": f'archive = "deaf"\n{mixed}',
    }
    project.manifest(f'[models.m]\nonnx_model = "m.onnx"\nconverter = "ovc"\ntargets = {[*targets, "HDDL"]}')
    project.append("models.toml", 'mo_params.layout = "x:0(nchw),mask:0(nchw)"\n[targets.HDDL]\narchive = "new"')
    for name, options in targets.items():
        project.append("models.toml", f'[targets.{name}]\ndevice = "MYRIAD"\n{options}')
    run = project.run("compile", expect=1)
    assert run.having("failed") == {"compile:m:mixed", "compile:m:deaf"}, run.text
    assert 'cannot take the name "mask:0"' in run.task("compile", target="mixed")["reason"]
    assert "made x:0 U8 NCHW, not U8 NHWC" in run.task("compile", target="deaf")["reason"]
    for target, wanted in (("new", ["U8 NHWC", "FP16 NCHW"]), ("old", ["FP16 NHWC"] * 2)):
        header = read_header((project / f"cache/blobs/m/FP16/{target}/m.blob").read_bytes())
        found = {port.name: f"{port.type} {port.axes}" for port in header.inputs}
        assert (found, header.batch) == (dict(zip(["x:0", "mask:0"], wanted, strict=True)), 1)
        assert [tensor["name"] for tensor in project.sidecar("m", target)["inputs"]] == ["x:0", "mask:0"]
    call = json.loads((project / "cache/blobs/m/FP16/HDDL/m.blob").read_text())
    assert call["config"] == {"MYRIAD_DETECT_NETWORK_BATCH": "NO"}


def test_a_stick_imports_a_blob_with_its_own_count_of_streams(project, monkeypatch):
    networks.convnet(project / "m.onnx")
    targets = {"plain": "", "wide": "shaves = 12", "three": "device_config.MYRIAD_THROUGHPUT_STREAMS = 3"}
    project.manifest(f'[models.m]\nonnx_model = "m.onnx"\nconverter = "ovc"\ntargets = {[*targets]}')
    for name, options in targets.items():
        project.append("models.toml", f'[targets.{name}]\ndevice = "MYRIAD"\n{options}')
    stand_ins.stick(project, monkeypatch)
    # The plugin's lock file, which only a stick needs, is the project's and not the machine's.
    project.append("myriad/sitecustomize.py", f"import os\nopened = os.open\nos.open = lambda path, *rest, **more: opened({str(project / 'mutex')!r} if path == '/tmp/mvnc.mutex' else path, *rest, **more)")  # fmt: skip
    tasks = irforge.build(project / "models.toml", check=False).tasks
    reasons = {task.target: task.reason for task in tasks if task.step == "validate"}
    for target, count in (("plain", 2), ("wide", 1), ("three", 3)):
        assert f'imported with {{"MYRIAD_THROUGHPUT_STREAMS": "{count}"}}' in reasons[target]
    assert (project / "mutex").stat().st_mode & 0o777 == 0o666


def test_a_compiled_cpu_blob_can_be_the_source(digits):
    digits.run("compile", "target=CPU")
    shutil.copy(digits / "cache/blobs/digits/FP16/CPU/digits.blob", digits.root)
    digits.edit("models.toml", 'onnx_model = "models/digits.onnx"\nmo_params', 'model = "digits.blob"\n#')
    digits.edit("models.toml", ", max_drop = 0.005", "")
    run = digits.run(expect=1)
    assert run.task("validate", target="CPU")["metrics"]["accuracy@top1"] > 0.95
    assert run.having("failed") == {"compile:digits:MYRIAD"} and "and not for MYRIAD" in run.text


def test_targets_and_adapters_load_from_entry_points(digits):
    digits.write("site/extra-1.dist-info/METADATA", "Name: extra\nVersion: 1\n")
    digits.write(
        "site/extra-1.dist-info/entry_points.txt",
        "[irforge.targets]\nTWIN = twin\n[irforge.adapters]\nlast = last:adapt\n",
    )
    digits.write("site/twin.py", "from irforge.plugin import built_in\nFAMILY = built_in('MYRIAD')\n")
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
