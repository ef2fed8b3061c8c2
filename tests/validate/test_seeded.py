"""With no data, a model gets photographs or speech; and a detector that finds nothing is checked before its threshold."""

import re

import numpy as np
import pytest

from converters.validate.data import photographs, seeded
from tests import corpus_models, heads
from tests.project import ROOT, in_toolchain, sha256

pytestmark = pytest.mark.tier("rest")

_RUN = """
import sys, numpy as np, onnxruntime
session, found = onnxruntime.InferenceSession(sys.argv[1]), []
for x in np.load("x.npy"):
    feed = {"input": x} | ({"state": found[-1][1] if found else np.zeros((2, 1, 128), "f4")} if sys.argv[2:] else {})
    found.append(session.run(None, feed))
np.save("y.npy", [outputs[0] for outputs in found])
"""


def fed(shape, layout=None, built_in=None):
    tensor = {
        "name": "input",
        "aliases": [],
        "shape": shape,
        "type": "FP32",
        "layout": layout,
        "preprocessing": built_in,
    }
    return tensor | dict.fromkeys(("value", "given_shape", "range", "precision", "taken_as")) | {"role": "INPUT"}


def drawn(tensor, steps=(), **options):
    return np.stack([sample.feed["input"] for sample in seeded.samples([tensor], None, list(steps), **options)])


def outputs(folder, model, inputs, *state):
    np.save(folder / "x.npy", inputs)
    in_toolchain("openvino", "python", "-c", _RUN, model, *state, cwd=folder)
    return np.load(folder / "y.npy")


@pytest.mark.tier("quick")
def test_the_photographs_are_in_the_key_by_their_name():
    assert sha256(ROOT / "converters/validate/data" / photographs.FILE)[:8] in photographs.FILE


@pytest.mark.tier("quick")
def test_pictures_get_the_order_and_the_range_that_the_manifest_tells():
    steps = [{"type": "bgr_to_rgb"}, {"type": "linear", "a": 1 / 255}]
    rgb = drawn(fed([1, 3, 32, 32], "NCHW"), steps)
    bgr = drawn(fed([1, 32, 32, 3], "NHWC", {"reverse_channels": True, "mean": None, "scale": [255]}))
    np.testing.assert_allclose(rgb.transpose(0, 1, 3, 4, 2), bgr[..., ::-1] / 255, atol=1.5 / 255)
    red, _, blue = rgb[2, 0].mean(axis=(1, 2))
    assert red > 2 * blue and len(np.unique(rgb.reshape(16, -1), axis=0)) == 16  # The third is a cup of coffee.


def test_a_face_detector_finds_a_face(corpus, tmp_path):
    model = corpus / "onnx/ultraface-rfb-320/version-RFB-320.onnx"
    assert outputs(tmp_path, model, drawn(fed([1, 3, 240, 320], "NCHW"))[:1])[..., 1].max() > 0.9


def test_a_voice_detector_hears_a_voice(corpus, tmp_path):
    model = corpus / "onnx/silero-vad-openvino/silero_vad_openvino_16k.onnx"
    assert (outputs(tmp_path, model, drawn(fed([1, 576]), stateful=True), "state") > 0.5).mean() > 0.3


@pytest.mark.parametrize("source", ["caffe", "onnx"])
def test_a_detector_that_finds_nothing_is_compared_before_its_threshold(project, source):
    if source == "caffe":
        models = heads.caffe_ssd(project, blind=(30, 0), wrong=(30, 6))
    else:
        models = {name: f'onnx_model = "{name}.onnx"' for name in ("blind", "wrong")}
        heads.suppressed(project / "blind.onnx", bias=-8.0)
        heads.suppressed(project / "wrong.onnx", "shifted", bias=-8.0)
    project.manifest(f'[build]\ntargets = ["CPU", "MYRIAD"]\n[models.blind]\n{models["blind"]}')
    run = project.run()
    notes = {" ".join(run.task("validate", target=target)["notes"]) for target in ("CPU", "MYRIAD")}
    (tensors,) = {re.search(r"compared up to its threshold, at (.*?)\.( |$)", note)[1] for note in notes}

    cuts = {f"{name}-cut": f'{keys}\nmo_params.output = "{tensors.replace(" ", "")}"' for name, keys in models.items()}
    project.append("models.toml", corpus_models.manifest(cuts))
    project.run("convert")
    project.plant("blind-cut", "wrong-cut")
    task = project.run("model=blind", "target=CPU", expect=1).task("validate")
    assert f"the model was cut before its threshold, at {tensors}" in task["reason"]
