"""Data, annotations and labels that could be misread are read right, or refused with the cause."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image

import irforge
from tests import networks
from tests.project import Project
from tests.validate import test_data_sets as sets

pytestmark = pytest.mark.xdist_group("misread data")

DIGITS = "zero one two three four five six seven eight nine".split()
LABELS = {
    "an_unknown_header": "\n".join(["Ziffer", *DIGITS]),
    "numbers_from_one": "\n".join(f"{index},{name}" for index, name in enumerate(DIGITS, 1)),
    "a_missing_label": "\n".join(DIGITS[:3] + DIGITS[4:]),
}
REFUSED = {
    "an_unknown_header": "labels names 11 classes, counted from 0, and the model has 10",
    "numbers_from_one": "number its lines from 0",
    "a_missing_label": "labels names 9 classes, counted from 0, and the model has 10",
    "a_missing_class": "has 39 entries, and the data has 40 samples",
    "turned_boxes": "states 20x40 for a.png, which is 40x20",
    "boxes_beyond_their_size": "states 10x5 for a.png, which is 40x20",
    "few_labels": "3 of 4 pictures, such as b.png, have no file like many/a.txt",
    "features": "is sound, but x is [1, 49, 10, 1], which is no waveform",
    "features_without_a_batch": "is sound, but x is [49, 10, 1], which is no waveform",
    "unknown_depth": "nothing shows whether x takes 8 or 16",
    "a_wrong_setting": "CPU does not take PERFORMANCE_HINT = FAST",
}
DIGIT_KEYS = """onnx_model = "models/digits.onnx"
mo_params = { mean_values = [127.5], scale_values = [127.5] }
adapter = "classification"
"""


def coco(width, height, factor):
    """The scenes' red block, marked in a picture of this size."""
    marks = {"segmentation": [[value * factor for value in sets.BLOCK]], "bbox": [v * factor for v in (10, 5, 20, 10)]}
    marks["keypoints"] = [value for x, y in sets.POINTS for value in (x * factor, y * factor, 2)]
    whole = json.loads(sets.coco(["a.png", "b.png"], **marks))
    return json.dumps(whole | {"images": [image | {"width": width, "height": height} for image in whole["images"]]})


def digits_from(project, name, draw):
    for index, pixels in enumerate(np.load(project / "models/digits-images.npy")[:40].reshape(-1, 8, 8)):
        sets.picture(project, f"{name}/{index}.png", draw(pixels.astype(np.uint8)))
    keys = f'data = "{name}", annotation = "classes.txt", metrics = [{{ type = "accuracy" }}]'
    return f"{DIGIT_KEYS}validate = {{ {keys} }}"


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("misread")).with_examples()
    sets.save_models(project)
    sets.scene(project, "scenes/a.png", "scenes/b.png")
    project.write("colours.txt", "\n".join(sets.COLOURS))
    classes = [str(index) for index in np.load(project / "models/digits-classes.npy")[:40]]
    project.write("classes.txt", "\n".join(classes).encode("utf-16"))
    project.write("fewer.txt", "\n".join(classes[:7] + classes[8:]))
    models = {
        name: f'{DIGIT_KEYS}labels = "{project.write(f"{name}.txt", text).name}"' for name, text in LABELS.items()
    }
    models["eight_bits"] = digits_from(project, "bytes", lambda pixels: pixels)
    models["sixteen_bits"] = digits_from(project, "deep", lambda pixels: pixels.astype(np.uint16) * 257)
    models["in_alpha"] = digits_from(project, "drawn", lambda pixels: np.dstack([pixels * 0, 255 - pixels]))
    models["a_missing_class"] = models["eight_bits"].replace("classes.txt", "fewer.txt")
    models["a_wrong_setting"] = DIGIT_KEYS + 'device_config = { PERFORMANCE_HINT = "fast" }'
    models["a_small_setting"] = models["eight_bits"] + '\ndevice_config = { PERFORMANCE_HINT = "latency" }'
    sizes = {"larger": (120, 60, 3), "turned_boxes": (20, 40, 1), "boxes_beyond_their_size": (10, 5, 1)}
    for name, size in sizes.items():
        project.write(f"{name}.json", coco(*size))
        models[name] = sets.entry("boxes", "scenes", f"{name}.json", "colours.txt")
    models |= {kind: sets.entry(kind, "scenes", "larger.json", "colours.txt") for kind in ("masks", "points")}
    sets.scene(project, *(f"many/{name}.png" for name in "abcd"))
    project.write("many/a.txt", "2 0.5 0.5 0.5 0.5")
    models["few_labels"] = sets.entry("boxes", "many", "many", "colours.txt")
    project.write("tone.wav", sets.wav(sets.tone(16000).astype("<f4")))
    inputs = {"features": [1, 49, 10, 1], "features_without_a_batch": [49, 10, 1], "unknown_depth": [1, 1, 8, 8]}
    for name, shape in inputs.items():
        networks.passthrough(project / f"{name}.onnx", x=shape)
        models[name] = f'onnx_model = "{name}.onnx"\nvalidate.data = "{"deep" if "depth" in name else "tone.wav"}"'
    entries = "\n".join(f"[models.{name}]\n{keys}" for name, keys in models.items())
    return project, project.manifest(f'[defaults]\nprecisions = ["FP32"]\nconverter = "ovc"\n{entries}').run(expect=1)


@pytest.mark.parametrize("name", REFUSED)
def test_it_is_refused_with_the_cause(built, name):
    (failed,) = [task for task in built[1].tasks if task["model"] == name and task["status"] == "failed"]
    assert REFUSED[name] in failed["reason"]


@pytest.mark.parametrize("name", ["sixteen_bits", "in_alpha", "a_small_setting"])
def test_it_gives_what_the_clean_data_gives(built, name):
    clean, other = (built[1].task("validate", model) for model in ("eight_bits", name))
    assert other["trial"]["outputs"] == clean["trial"]["outputs"] and other["metrics"]["accuracy@top1"] > 0.9


@pytest.mark.parametrize("name", ["larger", "masks", "points"])
def test_what_was_marked_at_another_size_is_scaled(built, name):
    assert next(iter(built[1].task("validate", name)["metrics"].values())) == pytest.approx(1)


def test_infer_takes_no_labels_that_would_be_shifted(built):
    arguments = ("infer", "eight_bits", "bytes/0.png", "--labels", "an_unknown_header.txt")
    assert "labels names 11 classes" in built[0].run(*arguments, expect=1).text


def test_a_blob_is_fed_a_drawing_as_a_viewer_shows_it(built, project):
    shutil.copytree(built[0] / "models", project / "models")
    project.manifest(f'[models.m]\nconverter = "ovc"\n{DIGIT_KEYS}').run("compile", "target=MYRIAD")
    blob = irforge.Blob(project.blob("m"))
    clean, drawn = (blob.run({"image": built[0] / f"{folder}/3.png"})["prob"] for folder in ("bytes", "drawn"))
    assert Image.open(built[0] / "drawn/3.png").mode == "LA" and (clean == drawn).all()
