"""Public models whose outputs one rule for all would misjudge."""

import pytest
from PIL import Image

from tests import corpus_models as models
from tests.project import Project

pytestmark = pytest.mark.xdist_group("sound verdicts")

SOUND = {
    "yunet": (models.RECENT["yunet"], "probabilities"),
    "resnet8-int8": ('tflite_model = "c/tflite/resnet8-int8/resnet8_int8.tflite"', "quantised"),
    "ultraface": (
        models.TEN["ultraface-rfb"][0]
        + '\nmo_params = { mean_values = [127], scale_values = [128] }\nmo_flags = ["reverse_input_channels"]'
        + '\nvalidate = { data = "large", preprocessing = [{ type = "resize" }] }',
        "probabilities",
    ),
}
FASTESTDET = (
    models.RECENT["fastestdet"]
    + '\nmo_params.scale_values = [255]\nvalidate = { data = "c/data/photos", preprocessing = [{ type = "resize" }] }'
)


@pytest.fixture(scope="module")
def run(corpus, tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("sound")).with_corpus()
    (project / "large").mkdir()
    for path in (project / "c/data/photos").glob("*.*g"):
        Image.open(path).resize((2400, 1800)).save(project / f"large/{path.stem}.jpg")
    entries = models.manifest(SOUND | {"fastestdet": FASTESTDET})
    return project.manifest(f'[build]\ntargets = ["CPU"]\n{entries}').run(expect=1)


@pytest.mark.parametrize("name", SOUND)
def test_it_passes_as_what_it_is(run, name):
    task = run.task("validate", name)
    assert task["status"] == "built", task["reason"]
    assert any(row["how"].startswith(SOUND[name][1]) for row in task["detail"]["comparisons"])


def test_fp16_weights_are_named_with_their_cure(run):
    reason = run.task("validate", "fastestdet")["reason"]
    assert "The cause is the rounding of the weights to FP16. The most sensitive layer is" in reason
    assert reason.endswith('precisions = ["FP32"]')
