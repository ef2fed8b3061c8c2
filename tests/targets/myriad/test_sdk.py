"""Intel's archives and sticks cannot be had, so stand-ins take their calls."""

import json

import irforge
from converters.targets.myriad.blob.header import read_header
from tests import networks, stand_ins


def test_archive_calls_with_a_stand_in(digits):
    archive = stand_ins.archive(digits, "intel openvino $HOME", "2020.3")
    digits.write("board.aocx", "gates")
    options = (
        'bitstream = "board.aocx"\ninput_precision = "FP32"\noutput_precision = "FP32"\ndevice_config = { A = "b" }'
    )
    digits.append("models.toml", f"[targets.FPGA]\narchive = '{archive}'\n{options}")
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
