"""The example project: five frameworks, to IR, to both kinds of blob, validated."""

import re
import shutil

import pytest

from irforge.engine.toolchains import table
from tests.project import ROOT, Project, in_toolchain

MODELS = ["digits-caffe", "digits-tf", "digits-mxnet", "digits-onnx", "digits-kaldi"]
pytestmark = pytest.mark.xdist_group("example")


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("example")).with_examples()
    for name in ("models.toml", "dodo.py"):
        shutil.copy(ROOT / name, project.root)
    return project, project.run(program="doit")


@pytest.mark.parametrize("model", MODELS)
def test_each_framework_validates_on_both_targets(built, model):
    for target, evidence in (("CPU", "device"), ("MYRIAD", "proxy")):
        task = built[1].task("validate", model, target)
        assert (task["status"], task["evidence"]) == ("built", evidence)
        assert task["metrics"]["accuracy@top1"] > 0.95
        assert 0 < task["metrics"]["max_abs_error"] < 0.01


@pytest.mark.parametrize("model", MODELS)
def test_depthai_reads_the_blob_as_its_json_describes_it(built, model):
    depthai = pytest.importorskip("depthai")
    blob = depthai.OpenVINO.Blob(built[0] / f"cache/blobs/{model}/FP16/MYRIAD/{model}.blob")
    described = built[0].sidecar(model)
    assert (blob.numShaves, blob.stageCount) == (6, described["blob"]["stages"])
    for tensors, side in ((blob.networkInputs, "inputs"), (blob.networkOutputs, "outputs")):
        assert {name: t.dims[::-1] for name, t in tensors.items()} == {
            t["name"]: t["memory_shape"] for t in described[side]
        }


def test_blobs_keep_the_names_of_their_sources(built):
    names = {m: [built[0].sidecar(m)[side][0]["name"] for side in ("inputs", "outputs")] for m in MODELS[:4]}
    assert names == dict.fromkeys(MODELS[:4], ["image", "prob"]) | {"digits-mxnet": ["data", "prob"]}  # noqa: RUF024


def test_openvino_imports_the_cpu_blob(built):
    code = """
import numpy, openvino
network = openvino.Core().import_model(open("cache/blobs/digits-onnx/FP16/CPU/digits-onnx.blob", "rb").read(), "CPU")
print(network(numpy.load("models/digits-images.npy")[:1])["prob"].argmax(), numpy.load("models/digits-classes.npy")[0])
"""
    predicted, true = in_toolchain("openvino", "python", "-c", code, cwd=built[0].root).stdout.split()
    assert predicted == true


def test_a_cold_build_elsewhere_gives_the_same_bytes(built, tmp_path):
    other = built[0].copy(tmp_path / "Program Files (x86)" / "模型")
    other.run("compile", "target=MYRIAD")
    assert other.outputs() == {name: digest for name, digest in built[0].outputs().items() if "/CPU/" not in name}


def test_infer_prints_the_top_labels(built):
    lines = built[0].run("infer", "digits-caffe", "models/seven.png", "target=MYRIAD", "-k", "3").stdout.splitlines()
    assert "emulated" in lines[0] and len(lines) == 5
    assert re.fullmatch(r" +(0\.9\d+|1\.0+) +seven \(7\)", lines[2])
    inverted = built[0].run("infer", "digits-caffe", "models/seven.png", "-a", "-1", "-b", "255").stdout.splitlines()
    assert len(inverted) == 7 and inverted[2] != lines[2]


@pytest.mark.parametrize("name", ["mo", "mo-mxnet", "mo-tensorflow", "openvino", "myriad", "kaldi"])
def test_toolchains_take_only_glibc_from_the_system(built, name):
    folder = table.folder_of(name)
    patterns = (
        "libmxnet.so",
        "libtensorflow_cc.so*",
        "libmyriadPlugin.so",
        "*cpu_plugin.so",
        "libopenvino_onnx_frontend.so*",
        "cv2.abi3.so",
        "nnet3-compute",
    )
    libraries = [path for pattern in patterns for path in folder.rglob(pattern)]
    assert libraries
    listed = in_toolchain(name, "ldd", *libraries).stdout
    outside = {
        library for library, path in re.findall(r"(\S+) => (.+)", listed) if not path.startswith(str(table.home()))
    }
    assert {library.partition(".")[0] for library in outside} <= {
        "libc",
        "libm",
        "libdl",
        "librt",
        "libpthread",
        "libutil",
    }
    assert not list(folder.rglob("openvino_telemetry"))
