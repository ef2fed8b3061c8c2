"""`irforge add` feeds a Hub model as its own processor does, and the reference does not share a mistake in that."""

import json
import tomllib
from pathlib import Path

import numpy as np
import pytest

from tests.project import Project, in_toolchain

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("processors")]
NAMES = ["efficientnet", "deit", "levit", "flipped", "squashed"]
_PREPARE = """
import json, sys
from converters.validate.data import images
print(json.dumps(images.preprocess(images.read("picture.png"), json.loads(sys.argv[1]), (64, 64)).pixels.tolist()))
"""


@pytest.fixture(scope="module")
def added(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("processors"))
    script = Path(__file__).parents[1] / "writers" / "write_processors.py"
    in_toolchain("pytorch", "env", f"HOME={project.root}", "HF_HUB_OFFLINE=1", "python", script, cwd=project.root)
    project.manifest('[defaults]\nprecisions = ["FP32"]\n').run("add", *NAMES)
    return project


@pytest.mark.parametrize("name", NAMES)
def test_the_entry_feeds_the_model_what_its_processor_does(added, name):
    entry = tomllib.loads((added / "models.toml").read_text())["models"][name]
    steps = json.dumps(entry["validate"]["preprocessing"])
    pixels = np.array(json.loads(in_toolchain("openvino", "python", "-c", _PREPARE, steps, cwd=added.root).stdout))
    pixels = pixels[..., ::-1] if "mo_flags" in entry else pixels
    mean, scale = (np.array(entry["mo_params"][key]) for key in ("mean_values", "scale_values"))
    theirs = np.array(json.loads((added / "fed.json").read_text())[name]).transpose(1, 2, 0) * scale + mean
    assert np.abs(pixels - theirs).mean() < 3, steps  # Of 255: the two libraries round a crop and resample differently.


def test_the_reference_is_fed_by_the_processor_and_not_by_the_manifest(added):
    added.append("models.toml", '[models.dark]\nextends = "deit"\nmo_params.mean_values = [200, 200, 200]')
    added.append(
        "models.toml",
        '[models.unit]\nextends = "deit"\nmo_params = { mean_values = [0.5], scale_values = [0.5] }\n'
        'inputs = [{ name = "pixel_values", range = [0, 1] }]',
    )
    run = added.run("model=efficientnet,deit,dark,unit", expect=1)
    assert run.having("failed") == {"validate:dark:CPU"}
    assert "mean_values = [127.5, 127.5, 127.5]" in " ".join(run.task("validate", "dark")["notes"])
