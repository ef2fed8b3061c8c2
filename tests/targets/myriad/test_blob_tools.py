"""`irforge inspect`, `irforge run` and `irforge.Blob`, on sound blobs and on damaged ones."""

import json
import os
import random
import subprocess
import sys
import warnings

import numpy as np
import onnx.reference
import pytest
from PIL import Image

import irforge
from converters.targets.myriad.emulator import half
from irforge.rules import targets
from tests import blobs, networks
from tests.networks import node
from tests.project import ROOT, Project

pytestmark = pytest.mark.xdist_group("blob tools")
MANIFEST = """
[defaults]
targets = ["MYRIAD"]
precisions = ["FP32"]
[targets.MYRIAD]
shaves = 6
[models.net]
onnx_model = "net.onnx"
[models.batched]
onnx_model = "batched.onnx"
[models.soft]
onnx_model = "net.onnx"
device_config.MYRIAD_ENABLE_HW_ACCELERATION = "NO"
[models.pair]
onnx_model = "pair.onnx"
[models.planar]
onnx_model = "echo.onnx"
targets = [{ name = "MYRIAD", input_precision = "U8" }]
[models.interleaved]
onnx_model = "echo.onnx"
targets = [{ name = "MYRIAD", input_precision = "U8", input_layout = "NHWC", output_layout = "NHWC" }]
"""


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """A folder with blobs and no manifest."""
    built = Project(tmp_path_factory.mktemp("built"))
    networks.convnet(built / "net.onnx")
    networks.convnet(built / "batched.onnx", shape=(3, 3, 8, 8))
    networks.passthrough(built / "echo.onnx", x=[1, 3, 4, 6])
    nodes = [node("Mul", ["a=b", "a"], ["file"]), node("Softmax", ["file"], ["dir/p"])]
    networks.save(built / "pair.onnx", nodes, {"a=b": [1, 4], "a": [1, 4]}, ["file", "dir/p"])
    built.manifest(MANIFEST).run("compile")
    project = Project(tmp_path_factory.mktemp("bare"))
    for path in [*(built / "cache/blobs").rglob("*.*"), built / "net.onnx"]:
        project.write(path.name, path.read_bytes())
    return project


def test_inspect_counts_the_work(made):
    found = json.loads(made.run("inspect", "net.blob", "--json").stdout)
    assert (found["version"], found["shaves"], found["cmx_slices"], found["fits"]) == ("6.0", 6, 6, True)
    assert [(t["name"], t["shape"], t["precision"]) for t in found["inputs"] + found["outputs"]] == [
        ("image", [1, 3, 8, 8], "FP16"),
        ("scores", [1, 10], "FP16"),
    ]
    first = next(stage for stage in found["stages"] if stage["kind"] == "HwConvolution")
    assert (first["unit"], first["outputs"]) == ("accelerator", [[1, 8, 6, 6]])
    assert first["inputs"][0] == [1, 4, 8, 8]  # The accelerator takes channels in fours.
    assert first["bytes_moved"] == 2 * sum(np.prod(shape) for shape in first["inputs"] + first["outputs"])
    expected = 9 * (4 * 8 * 36 + 8 * 8 * 16 + 8 * 10 * 4)
    assert found["multiply_adds"] == expected == sum(stage["multiply_adds"] for stage in found["stages"])
    assert irforge.Blob(made / "soft.blob").inspect()["multiply_adds"] == expected - 9 * 8 * 36
    assert irforge.Blob(made / "batched.blob").inspect()["multiply_adds"] == 3 * expected
    assert found == irforge.Blob(made / "net.blob").inspect()
    sidecar = json.loads((made / "net.json").read_text())["blob"]
    assert sidecar["stages"] == len(found["stages"]) and (sidecar["kinds"], sidecar["memory"]) == (
        found["kinds"],
        found["memory"],
    )
    plain = made.run("inspect", "net.blob").stdout
    assert f"{expected:,}" in plain and "HwConvolution" in plain and "image  FP16 [1, 3, 8, 8]" in plain


def test_depthai_reads_the_same_header(made):
    theirs = pytest.importorskip("depthai").OpenVINO.Blob(made / "interleaved.blob")
    ours = irforge.Blob(made / "interleaved.blob")
    assert theirs.networkInputs["x"].dims[::-1] == ours.inputs[0]["memory_shape"] == [1, 4, 6, 3]
    assert (theirs.stageCount, theirs.numShaves) == (len(ours.inspect()["stages"]), 6)


def test_run_saves_what_the_source_computes(made, tmp_path):
    image = np.random.default_rng(0).random((1, 3, 8, 8), np.float32)
    np.save(tmp_path / "x.npy", image)
    made.run("run", "net.blob", "--input", f"image={tmp_path}/x.npy", "--output", tmp_path / "out.npz")
    (expected,) = onnx.reference.ReferenceEvaluator(str(made / "net.onnx")).run(None, {"image": image})
    scores = np.load(tmp_path / "out.npz")["scores"]
    np.testing.assert_allclose(scores, expected, atol=3e-3)
    np.testing.assert_array_equal(irforge.Blob(made / "net.blob").run({"image": image[0]})["scores"], scores)
    assert not (made / "cache").exists()


def test_names_stay_names_and_missing_inputs_are_seeded(made, tmp_path):
    np.save(tmp_path / "x.npy", np.array([1, 2, 3, 4]))
    run = made.run("run", "pair.blob", f"--input=a=b={tmp_path}/x.npy", "--output", tmp_path / "out.npz")
    assert "Seeded values were fed to a." in run.text
    blob, saved = irforge.Blob(made / "pair.blob"), np.load(tmp_path / "out.npz")
    assert sorted(saved) == ["dir/p", "file"]
    np.testing.assert_allclose(saved["file"], blob.run({"a=b": np.ones(4)})["file"] * [1, 2, 3, 4], rtol=1e-3)


@pytest.mark.parametrize("name", ["planar", "interleaved"])
def test_pictures_are_fed_as_bgr_in_the_blobs_memory_order(made, tmp_path, name):
    pixels = np.random.default_rng(0).integers(0, 256, (4, 6, 3), np.uint8)
    Image.fromarray(pixels).save(tmp_path / "p.png")
    blob, planes = irforge.Blob(made / f"{name}.blob"), pixels.transpose(2, 0, 1)[None]
    np.testing.assert_array_equal(blob.run({"x": tmp_path / "p.png"}, rgb=True)["x_out"], 2.0 * planes)
    np.testing.assert_array_equal(blob.run({"x": tmp_path / "p.png"})["x_out"], 2.0 * planes[:, ::-1])
    in_memory = pixels if name == "interleaved" else planes
    for given in (planes, in_memory, in_memory.reshape(-1)):
        np.testing.assert_array_equal(blob.run({"x": given})["x_out"], 2.0 * planes)


def test_inputs_in_another_form_get_the_next_step(made):
    blob, pixels = irforge.Blob(made / "planar.blob"), np.zeros((4, 6, 3), np.uint8)
    for given, words in ((pixels, "by name"), ({"x": pixels}, "channels to the front"), ({"x": "a.npz"}, "as a .npy")):
        with pytest.raises(irforge.BlobError, match=words):
            blob.run(given)


@pytest.mark.parametrize("mode", ["P", "L", "LA", "RGBA", "CMYK", "I;16"])
def test_pictures_as_people_save_them(made, tmp_path, mode):
    picture = (
        Image.new("I;16", (30, 20), 102 * 257)
        if mode == "I;16"
        else Image.new("RGB", (30, 20), (102,) * 3).convert(mode)
    )
    picture.save(path := tmp_path / ("p.tif" if mode == "CMYK" else "p.png"))
    assert set(irforge.Blob(made / "planar.blob").run({"x": path})["x_out"].flat) == {204}


def test_a_float_input_gets_all_16_bits(made, tmp_path):
    Image.new("I;16", (30, 20), 1000).save(tmp_path / "deep.png")
    blob = irforge.Blob(made / "net.blob")
    wanted = blob.run({"image": np.full((3, 8, 8), 1000)})["scores"]
    assert wanted.any() and np.array_equal(blob.run({"image": tmp_path / "deep.png"})["scores"], wanted)


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"y": np.zeros(72)}, 'no input "y"'),
        ({"x": np.zeros((4, 6, 3))}, r"shape \[4, 6, 3\], and the blob takes \[1, 3, 4, 6\]"),
        ({"x": np.full((3, 4, 6), 0.5)}, "U8 cannot hold"),
        ({"x": np.full((3, 4, 6), 256)}, "U8 cannot hold"),
        ({"x": "gone.png"}, "gone.png does not exist"),
        ({"x": ROOT / "README.md"}, "README.md cannot be read as a picture"),
    ],
)
def test_wrong_inputs_are_named(made, given, words):
    with pytest.raises(irforge.BlobError, match=words):
        irforge.Blob(made / "planar.blob").run(given)


def test_an_overflow_is_a_warning(made):
    with pytest.warns(RuntimeWarning, match=r"FP16 overflow: stage \d+ \(Product\) reaches 9e\+04"):
        assert np.isinf(irforge.Blob(made / "pair.blob").run({"a": [300] * 4, "a=b": [300] * 4})["file"]).all()


def test_an_overflow_fails_the_command(made, project):
    np.save(project / "large.npy", np.full(4, 300.0))
    run = project.run("run", made / "pair.blob", "--input", "a=large.npy", "--input", "a=b=large.npy", expect=1)
    assert "FP16 overflow" in run.text and "inf" in run.stdout


def test_run_with_tasks_or_their_files_is_still_doits(project):
    networks.convnet(project / "m.onnx")
    project.manifest('[models.m]\nonnx_model = "m.onnx"')
    assert project.run("run", "convert").having("built") == {"convert:m"}
    assert project.run("run", "cache/ir/m/FP16/m.xml").statuses == {"up-to-date"}
    assert project.run("run", "cache/blobs/m/FP16/CPU/m.blob").having("built") == {"compile:m:CPU"}
    assert "gone.blob cannot be read" in project.run("run", "gone.blob", expect=1).text


DAMAGE = {
    "empty": (lambda content: b"", "is not a MYRIAD blob"),
    "header only": (lambda content: content[:100], "cut short"),
    "half": (lambda content: content[: len(content) // 2], "cut short"),
    "version 5": (lambda content: blobs.with_words(content, major=5), "version 5.0"),
    "more stages": (lambda content: blobs.with_words(content, stages=1 << 31), "damaged"),
    "fewer stages": (lambda content: blobs.with_words(content, stages=2), "damaged"),
    "no memory": (lambda content: blobs.with_words(content, input_bytes=0), "damaged"),
    "huge memory": (lambda content: blobs.with_words(content, bss=0xFFFFFFF0), "needs 4,096 MiB"),
    "huge batch": (lambda content: blobs.with_words(content, batch=1 << 30), "no MYRIAD device"),
    "shaves": (lambda content: blobs.with_words(content, shaves=17), "17 shaves"),
    "zeroed": (lambda content: content[:400] + bytes(len(content) - 400), "damaged"),
}


@pytest.mark.parametrize("name", DAMAGE)
def test_a_bad_blob_gets_a_clear_error(made, project, name):
    damage, words = DAMAGE[name]
    project.write("bad.blob", damage((made / "net.blob").read_bytes()))
    for command in ("inspect", "run"):
        text = project.run(command, "bad.blob", expect=1).text
        assert "bad.blob" in text and words in text
    if name not in ("empty", "version 5"):
        assert words in project.manifest('[models.m]\nmodel = "bad.blob"\ntargets = ["MYRIAD"]').run(expect=1).text


@pytest.mark.parametrize("rounds", [400, pytest.param(20_000, marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", ["net", "soft", "batched", "pair", "interleaved"])
def test_any_damage_is_read_or_refused(made, tmp_path, name, rounds):
    content, chance, refused = (made / f"{name}.blob").read_bytes(), random.Random(name), 0
    structure = int.from_bytes(content[128:132], "little")
    for _ in range(rounds):
        changed = bytearray(content)
        for _ in range(chance.choice([1, 1, 2, 5])):
            # The shapes and strides are at the end of the constants.
            place = chance.choice(
                [chance.randrange(52, structure)] * 3 + [len(content) - 1 - chance.randrange(min(500, len(content)))]
            )
            word = chance.choice(
                [0, 1, 2, 3, 5, 64, 255, 1 << 16, 1 << 24, 2**31 - 1, 2**32 - 1, chance.getrandbits(32)]
            )
            changed[place // 4 * 4 : place // 4 * 4 + 4] = word.to_bytes(4, "little")
        (tmp_path / "b.blob").write_bytes(changed)
        try:
            with warnings.catch_warnings(action="ignore"):
                blob = irforge.Blob(tmp_path / "b.blob")
                json.dumps(blob.inspect())
                blob.run()
        except irforge.BlobError as error:
            assert "b.blob" in str(error)
            refused += 1
    assert rounds / 10 < refused < rounds


@pytest.mark.tier("quick")
def test_rounding_is_that_of_fp16():
    """Every half, every tie between two of them, and the floats beside each tie."""
    halves = np.arange(0x7BFF + 1, dtype=np.uint16).view(np.float16).astype(np.float32)
    ties = (halves[1:] + halves[:-1]) / 2
    values = np.concatenate(
        [halves, ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf), [np.inf, np.nan]], dtype="f4"
    )
    for own in (values, -values, np.append(values, np.float32(65520))):
        with np.errstate(all="ignore"):
            expected, own = own.astype(np.float16), own.copy()
            half.round_into(own, half.peak(own), own)
        np.testing.assert_array_equal(own, expected)


def test_builds_import_no_numpy(made):
    code = "import sys, irforge.ui.cli, irforge.stages.validate; irforge.Blob('net.blob').inspect(); assert 'numpy' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], cwd=made.root, check=True)


@pytest.mark.skipif(
    not (os.environ.get("IRFORGE_TEST_STICK") and targets.host("MYRIAD")["sticks"]),
    reason="attach a MYRIAD stick and set IRFORGE_TEST_STICK=1",
)
@pytest.mark.parametrize("name", ["net", "soft", "batched"])
def test_a_stick_gives_what_the_emulator_gives(made, project, name):
    blob = irforge.Blob(project.write("m.blob", (made / f"{name}.blob").read_bytes()))
    data = np.random.default_rng(0).random((8, *blob.inputs[0]["shape"]), np.float32)
    np.save(project / "x.npy", data)
    np.save(project / "y.npy", np.stack([blob.run({"image": x})["scores"] for x in data]))
    gate = 'validate = { data = "x.npy", expected = "y.npy", evidence = "device", tolerance = { atol = 0.005, rtol = 0.005 } }'
    run = project.manifest(f'[models.m]\nmodel = "m.blob"\ntargets = ["MYRIAD"]\n{gate}').run()
    assert run.task("validate")["ran_on"] == "device"
