"""Blobs that others ship for cameras, on a photograph. The places on it are model-labelled."""

import json

import numpy as np
import pytest
from PIL import Image

import irforge

pytestmark = pytest.mark.tier("quick")

FACE = (0.44, 0.23)
# In pixels of the 512 x 512 picture: the eyes, the tip of the nose, and the corners of the mouth.
FEATURES = [(203, 101), (247, 104), (225, 127), (202, 140), (245, 141)]


@pytest.fixture
def astronaut(corpus):
    return corpus / "data/photos/astronaut.png"


def shipped(corpus, name):
    (path,) = corpus.glob(f"blob/{name}*/*.blob")
    return path


def test_the_detector_finds_the_face(corpus, astronaut):
    blob = irforge.Blob(shipped(corpus, "face"))
    rows = blob.run({"data": astronaut})["detection_out"][0, 0]
    assert rows[0, 2] > 0.99 and rows[1, 2] < 0.2
    assert (rows[0, 3:5] + rows[0, 5:7]) / 2 == pytest.approx(FACE, abs=0.01)
    assert blob.run({"data": corpus / "data/photos/coffee.png"})["detection_out"][0, 0, 0, 2] < 0.2


def test_the_landmarks_fall_on_the_eyes_nose_and_mouth(corpus, astronaut, tmp_path):
    Image.open(astronaut).crop((175, 70, 275, 170)).save(tmp_path / "face.png")
    points = irforge.Blob(shipped(corpus, "landmarks")).run({"0": tmp_path / "face.png"})["95"].reshape(5, 2)
    assert np.abs(points * 100 + (175, 70) - FEATURES).max() < 5


def test_the_mask_covers_the_person(corpus, astronaut):
    mask = irforge.Blob(shipped(corpus, "selfie")).run({"input_1": astronaut}, rgb=True)["segment_back"][0, :, :, 0]
    assert mask[20:40, 100:125].min() > 0.9 and mask[80:130, 60:140].min() > 0.9  # Head and body.
    assert mask[:50, 180:].max() < 0.1 and mask[:30, :50].max() < 0.1  # The wall and the flag.


@pytest.mark.tier("main")
def test_they_are_validated_as_models(corpus, astronaut, project):
    width, height = 90, 120
    box = [FACE[0] * 512 - width / 2, FACE[1] * 512 - height / 2, width, height]
    images, faces = [{"id": 1, "file_name": "astronaut.png"}], [{"id": 1, "image_id": 1, "category_id": 1, "bbox": box}]
    project.write(
        "faces.json", json.dumps({"images": images, "annotations": faces, "categories": [{"id": 1, "name": "face"}]})
    )
    project.write("photos/astronaut.png", astronaut.read_bytes())
    mask = irforge.Blob(shipped(corpus, "selfie")).run({"input_1": astronaut}, rgb=True)["segment_back"]
    pixels = np.asarray(Image.open(astronaut).resize((256, 144), Image.Resampling.BILINEAR))
    Image.fromarray(pixels).save(project / "small.png")
    np.save(project / "mask.npy", mask)
    run = project.manifest(f"""
        [defaults]
        targets = ["MYRIAD"]
        validate.evidence = "emulated"
        [models.faces]
        model = "{shipped(corpus, "face")}"
        adapter = "ssd"
        [models.faces.validate]
        data = "photos"
        annotation = "faces.json"
        preprocessing = [{{ type = "resize" }}]
        metrics = [{{ type = "map", min = 1 }}]
        [models.selfie]
        model = "{shipped(corpus, "selfie")}"
        validate = {{ data = "small.png", expected = "mask.npy", preprocessing = [{{ type = "bgr_to_rgb" }}] }}
    """).run()
    assert {run.task("validate", name)["ran_on"] for name in ("faces", "selfie")} == {"emulator"}
