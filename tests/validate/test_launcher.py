"""Accuracy Checker's launcher options and data formats. The models hand their inputs back, doubled."""

import shutil
import subprocess
import wave

import numpy as np
import pytest
from PIL import Image

from irforge.engine.toolchains import table
from tests import networks
from tests.project import Project, in_toolchain

pytestmark = pytest.mark.xdist_group("launcher")
random = np.random.default_rng(0)
PIXELS = random.integers(0, 256, (5, 6, 8, 3), np.uint8)  # BGR, as it is read.
PLANAR = PIXELS.transpose(0, 3, 1, 2)
EXACT = 'precisions = ["FP32"]\nconverter = "ovc"\n'
CASES = {}


def case(function):
    CASES[function.__name__] = function
    return function


def entry(project, name, inputs, expected, data, extra="", validate=""):
    networks.passthrough(project / f"{name}.onnx", **inputs)
    np.savez(project / f"{name}-expected.npz", **{f"{k}_out": 2 * np.array(v, np.float32) for k, v in expected.items()})
    golden = (
        f'validate = {{ data = "{data}", expected = "{name}-expected.npz", tolerance = {{ atol = 1e-3 }}{validate} }}'
    )
    return f'onnx_model = "{name}.onnx"\n{EXACT}{golden}\n{extra}'


def picture_case(project, name, data, shape=(1, 3, 6, 8), expected=PLANAR, extra="", steps=""):
    return entry(project, name, {"x": list(shape)}, {"x": expected}, data, extra, f", preprocessing = [{steps}]")


for data in ("pictures", "nchw.npy", "nhwc.npy", "fortran.npy", "batched.npz"):
    CASES[f"same-from-{data}"] = lambda project, name, data=data: picture_case(project, name, data)
    CASES[f"nhwc-from-{data}"] = lambda project, name, data=data: picture_case(
        project, name, data, (1, 6, 8, 3), PIXELS
    )


@case
def crop_colour_and_normalisation(project, name):
    steps = (
        '{ type = "crop", size = 4 }, { type = "bgr_to_rgb" }, { type = "normalization", mean = [1, 2, 3], std = 2 }'
    )
    expected = (PIXELS[:, 1:5, 2:6, ::-1] - np.array([1, 2, 3])) / 2
    return picture_case(project, name, "nchw.npy", (1, 3, 4, 4), expected.transpose(0, 3, 1, 2), steps=steps)


@case
def letterbox_and_resize(project, name):
    steps = '{ type = "letterbox", size = 8, fill = 7 }, { type = "resize", interpolation = "nearest" }'
    expected = np.pad(PLANAR, [(0, 0), (0, 0), (1, 1), (0, 0)], constant_values=7).repeat(2, 2).repeat(2, 3)
    return picture_case(project, name, "pictures", (1, 3, 16, 16), expected, steps=steps)


@case
def grey(project, name):
    np.save(project / "float.npy", PIXELS.astype(np.float32))
    return picture_case(
        project, name, "float.npy", (1, 1, 6, 8), PIXELS @ [0.114, 0.587, 0.299], steps='{ type = "bgr_to_gray" }'
    )


@case
def a_short_batch_is_padded(project, name):
    return picture_case(project, name, "pictures", (2, 3, 6, 8), extra="async_mode = true\nnum_requests = 3")


@case
def reshaping(project, name):
    return picture_case(project, name, "pictures", (1, 3, 4, 4), extra="allow_reshape_input = true")


@case
def blob_memory_orders(project, name):
    options = 'input_layout = "NHWC", input_precision = "U8", output_layout = "NHWC", output_precision = "FP32"'
    return picture_case(
        project, name, "pictures", extra=f'targets = [{{ name = "CPU", {options} }}, {{ name = "MYRIAD", {options} }}]'
    )


@case
def planar_blob_of_an_nhwc_model(project, name):
    extra = 'targets = [{ name = "MYRIAD", input_layout = "NCHW", output_layout = "NCHW" }, { name = "own", device = "MYRIAD" }]'
    return picture_case(project, name, "pictures", (1, 6, 8, 3), PIXELS, extra)


@case
def composite_devices(project, name):
    extra = """targets = ["HETERO:CPU", "MULTI:CPU(3)", "AUTO:CPU", { name = "CPU", enable_profiling = true }]
num_requests = "AUTO"
device_config = { CPU = { ENFORCE_BF16 = "NO", CPU_THREADS_NUM = 1, CPU_THROUGHPUT_STREAMS = "CPU_THROUGHPUT_AUTO" } }"""
    return picture_case(project, name, "pictures", extra=extra)


@case
def every_input_type(project, name):
    inputs = {
        "x": [1, 3, 12, 16],
        "info": [1, 3],
        "original": [1, 3],
        "listed": [1, 2],
        "filled": [2, 2],
        "unused": [1, 2],
    }
    values = ([12, 16, 1], [6, 8, 1], [4, 5], np.full((2, 2), 9), [0, 0])
    expected = {key: [value] * 5 for key, value in zip(list(inputs)[1:], values, strict=True)}
    expected["x"] = PLANAR.repeat(2, axis=2).repeat(2, axis=3)
    extra = """inputs = [
    { name = "info", type = "IMAGE_INFO" }, { name = "original", type = "ORIG_IMAGE_INFO" },
    { name = "listed", type = "CONST_INPUT", value = [[4, 5]] },
    { name = "filled", type = "CONST_INPUT", value = 9, shape = [2, 2] }, { name = "unused", type = "IGNORE_INPUT" },
]"""
    return entry(
        project,
        name,
        inputs,
        expected,
        "pictures",
        extra,
        ', preprocessing = [{ type = "resize", interpolation = "NEAREST" }]',
    )


@case
def inputs_by_regular_expression(project, name):
    for index in range(4):
        project.write(f"stereo/{index // 2}_{'LR'[index % 2]}.png", (project / f"pictures/{index}.png").read_bytes())
    extra = 'inputs = [{ name = "a", value = "_R\\\\.png" }, { name = "b", value = ".*_L" }]'
    return entry(
        project, name, {"a": [1, 3, 6, 8], "b": [1, 3, 6, 8]}, {"a": PLANAR[1:4:2], "b": PLANAR[0:4:2]}, "stereo", extra
    )


@case
def all_eight_precisions(project, name):
    types = {"FP32": "f4", "FP16": "f2", "U8": "u1", "U16": "u2", "I8": "i1", "I16": "i2", "I32": "i4", "I64": "i8"}
    values = np.array([[1.0, 100.0, 7.0]] * 2)
    np.savez(project / "eight.npz", **dict.fromkeys(types, values + 0.01))
    rounded = dict.fromkeys(types, values) | {"FP32": values + 0.01, "FP16": (values + 0.01).astype("f2")}
    extra = "inputs = [" + ", ".join(f'{{ name = "{key}", precision = "{key}" }}' for key in types) + "]"
    return entry(project, name, {key: ([1, 3], dtype) for key, dtype in types.items()}, rounded, "eight.npz", extra)


@case
def audio_in_windows(project, name):
    samples = np.arange(9, dtype="<i2") * 3000
    with wave.open(str(project / "sound.wav"), "wb") as audio:
        audio.setparams((1, 2, 16000, 0, "NONE", ""))
        audio.writeframes(samples.tobytes())
    windows = [np.append(samples, 0)[start : start + 4] / 32768 for start in (0, 3, 6)]
    return entry(project, name, {"x": [1, 4]}, {"x": windows}, "sound.wav", validate=", hop = 3")


for form, flags in (("binary", "ark:"), ("text", "ark,t:"), ("compressed", "--compress=true ark:")):

    def archive(project, name, flags=flags):
        project.write("frames.ark", "a [\n 0 1\n 1 0 ]\nb [\n 1 1\n 0 0 ]\n")
        *options, target = flags.split()
        in_toolchain("kaldi", "copy-feats", *options, "ark:frames.ark", f"{target}{name}.ark", cwd=project.root)
        return entry(project, name, {"x": [1, 2]}, {"x": [[0, 1], [1, 0], [1, 1], [0, 0]]}, f"{name}.ark")

    CASES[f"ark-{form}"] = archive


@case
def state_is_carried_and_reset(project, name):
    nodes = [networks.node("Add", ["x", "total"], ["next"]), networks.node("Neg", ["next"], ["y"])]
    networks.save(project / "sum.onnx", nodes, {"x": [1, 1], "total": [1, 1]}, ["y", "next"])
    project.write("steps.ark", "a [\n 1\n 2\n 3 ]\nb [\n 10\n 20 ]\n")
    project.write("sums.ark", "a [\n -1\n -3\n -6 ]\nb [\n -10\n -30 ]\n")
    state = 'inputs = [{ name = "total", type = "LSTM_INPUT", value = "next" }]\nasync_mode = true'
    return f'onnx_model = "sum.onnx"\n{state}\nvalidate = {{ data = "steps.ark", expected = "sums.ark" }}'


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("launcher"))
    (project / "pictures").mkdir()
    for index, pixels in enumerate(PIXELS):
        Image.fromarray(pixels[..., ::-1]).save(project / f"pictures/{index}.png")
    project.write("pictures/.DS_Store", "junk")
    np.save(project / "nchw.npy", np.ascontiguousarray(PLANAR))
    np.save(project / "nhwc.npy", PIXELS.astype(">f4"))
    np.save(project / "fortran.npy", np.asfortranarray(PLANAR))
    np.savez_compressed(project / "batched.npz", x=PLANAR[:, None])
    project.manifest("\n".join(f'[models."{name}"]\n{write(project, name)}' for name, write in CASES.items()))
    return project, project.run(expect=None)


@pytest.mark.parametrize("name", CASES)
def test_the_model_is_fed_what_the_manifest_says(built, name):
    tasks = [task for task in built[1].tasks if task["model"] == name]
    assert tasks, built[1].text
    assert not [task["reason"] for task in tasks if task["status"] == "failed"]
    assert all(task["metrics"]["max_abs_error"] <= 1e-3 for task in tasks if task["step"] == "validate")


def test_what_is_reported(built):
    project, run = built
    assert run.task("validate", "a_short_batch_is_padded")["metrics"]["samples"] == 5
    assert "3 requests" in run.task("validate", "a_short_batch_is_padded")["notes"][0]
    assert "3 requests" in run.task("validate", "composite_devices", "MULTI:CPU(3)")["notes"][0]
    assert "synchronously" in run.task("validate", "state_is_carried_and_reset")["notes"][0]
    assert run.task("validate", "reshaping")["evidence"] == "proxy"
    (profile,) = run.task("validate", "composite_devices", "CPU")["outputs"]
    header, first, *_ = (project / profile).read_text().splitlines()
    assert header == "layer,type,kernel,microseconds" and first.split(",")[2]
    settings = project.sidecar("composite_devices", "CPU", "FP32")["options"]["CPU"]
    assert (
        settings.items()
        >= {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": "1", "NUM_STREAMS": "AUTO"}.items()
    )


@pytest.mark.parametrize(
    ("model", "target", "innermost_first"),
    [("blob_memory_orders", "MYRIAD", [3, 8, 6, 1]), ("planar_blob_of_an_nhwc_model", "MYRIAD", [8, 6, 3, 1]), ("planar_blob_of_an_nhwc_model", "own", [3, 8, 6, 1])],
)  # fmt: skip
def test_blobs_have_the_memory_order_that_was_asked_for(built, model, target, innermost_first):
    blob = pytest.importorskip("depthai").OpenVINO.Blob(built[0] / f"cache/blobs/{model}/FP32/{target}/{model}.blob")
    assert blob.networkInputs["x"].dims == blob.networkOutputs["x_out"].dims == innermost_first


def test_bad_data_is_explained(project):
    networks.convnet(project / "m.onnx")
    (project / "big").mkdir()
    Image.new("RGB", (20, 10)).save(project / "big/a.png")
    np.save(project / "flat.npy", np.zeros((2, 7)))
    np.save(project / "objects.npy", np.array([{}]))
    np.save(project / "good.npy", np.zeros((2, 3, 8, 8)))
    np.savez(project / "names.npz", scroes=np.zeros((2, 10)), other=np.zeros(2))
    np.save(project / "short.npy", np.zeros((1, 10)))
    project.write("broken/a.jpg", "not a picture")
    project.write("classes.txt", "0 1\n1 x\n")
    cases = {
        'data = "big"': "big/a.png is 20x10",
        'data = "flat.npy"': "flat.npy has samples of shape [7]",
        'data = "objects.npy"': "objects.npy cannot be read",
        'data = "broken"': "broken/a.jpg cannot be read as a picture",
        'data = "good.npy", expected = "names.npz"': 'names.npz has an array "scroes"',
        'data = "good.npy", expected = "short.npy"': "different numbers of samples",
        'data = "good.npy", annotation = "classes.txt"': "classes.txt:2",
    }
    entries = (
        f'[models.m{index}]\nonnx_model = "m.onnx"\nvalidate = {{ {text} }}\n' for index, text in enumerate(cases)
    )
    run = project.manifest("".join(entries)).run(expect=1)
    for index, words in enumerate(cases.values()):
        assert run.task("validate", f"m{index}")["reason"].count(words) == 1


EXTENSION = """
#include <openvino/core/extension.hpp>
#include <openvino/core/op_extension.hpp>
#include <openvino/frontend/extension.hpp>
#include <openvino/op/op.hpp>
struct Twice : ov::op::Op {
    OPENVINO_OP("Twice");
    Twice() = default;
    Twice(const ov::Output<ov::Node>& x) : Op({x}) { constructor_validate_and_infer_types(); }
    void validate_and_infer_types() override { set_output_type(0, get_input_element_type(0), get_input_partial_shape(0)); }
    std::shared_ptr<ov::Node> clone_with_new_inputs(const ov::OutputVector& x) const override { return std::make_shared<Twice>(x[0]); }
    bool visit_attributes(ov::AttributeVisitor&) override { return true; }
    bool has_evaluate() const override { return true; }
    bool evaluate(ov::TensorVector& out, const ov::TensorVector& in) const override {
        for (size_t i = 0; i < in[0].get_size(); ++i) out[0].data<float>()[i] = 2 * in[0].data<const float>()[i];
        return true;
    }
};
OPENVINO_CREATE_EXTENSIONS(std::vector<ov::Extension::Ptr>(
    {std::make_shared<ov::OpExtension<Twice>>(), std::make_shared<ov::frontend::OpExtension<Twice>>()}));
"""


@pytest.mark.skipif(not shutil.which("g++"), reason="building a CPU extension needs g++")
def test_a_real_cpu_extension_found_by_auto(project):
    np.save(project / "x.npy", np.ones((2, 4)))
    text = entry(project, "m", {"x": [1, 4]}, {"x": np.ones((2, 4))}, "x.npy", 'cpu_extensions = "AUTO"')
    networks.save(project / "m.onnx", [networks.node("Twice", ["x"], ["x_out"])], {"x": [1, 4]}, ["x_out"])
    in_toolchain("openvino", "true")
    (wheel,) = table.folder_of("openvino").glob("lib/python3.12/site-packages/openvino")
    source = project.write("extensions/twice.cpp", EXTENSION)
    command = [
        "g++",
        "-std=c++17",
        "-shared",
        "-fPIC",
        f"-I{wheel}/include",
        source,
        *wheel.glob("libs/libopenvino.so*"),
    ]
    subprocess.run([*command, "-o", project / "extensions/libcpu_extension.so"], check=True)
    assert project.manifest(f"[models.m]\n{text}").run("extensions=extensions").task("validate")["evidence"] == "device"
    project.edit("models.toml", 'cpu_extensions = "AUTO"', "")
    assert "Twice" in project.run(expect=1).task("convert")["reason"]
