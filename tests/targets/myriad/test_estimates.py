"""A blob's estimated time, wherever it is shown, and the choice of the fastest candidate by it."""

import json
import tarfile

import numpy as np
import pytest

import irforge
from irforge.base import words
from tests import networks
from tests.networks import node
from tests.project import Project

pytestmark = pytest.mark.xdist_group("estimates")
LAYER = "<b>act</b>\u202e"
MANIFEST = """
[defaults]
onnx_model = "m.onnx"
validate.samples = 1
[models.m]
targets = [{ name = "MYRIAD", shaves = 4 }]
[models.rivals]
targets = ["OAK"]
inputs = [{ name = "x", range = [0, 255] }]
objective = "fastest"
candidates.few.targets = [{ name = "OAK", shaves = 2 }]
candidates.all.device_config = { MYRIAD_NUMBER_OF_SHAVES = "16", MYRIAD_NUMBER_OF_CMX_SLICES = "16" }
candidates.more.targets = [{ name = "OAK", shaves = 8 }]
"""


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("built") / "cam")
    nodes = [
        node("Conv", ["x", "w"], ["c"], name="stem"),
        node("Tanh", ["c"], ["t"], name=LAYER),
        node("Neg", ["t"], ["y"]),
    ]
    networks.save(project / "m.onnx", nodes, {"x": [1, 3, 96, 96]}, ["y"], {"w": np.full((16, 3, 3, 3), 0.01)})
    project.manifest(MANIFEST).run()
    project.report = (project / "cache/reports/last-run.json").read_text()
    project.pages = [(project / f"cache/reports/{name}").read_text() for name in ("index.html", "summary.md")]
    project.estimate = project.sidecar("m")["blob"]["estimate"]
    return project


def test_inspect_gives_the_sidecars_estimate_and_the_costliest_layer(built):
    found = json.loads(built.run("inspect", built.blob("m"), "--json").stdout)
    assert found["estimate"] == built.estimate and found["estimate"]["low"] < found["estimate"]["ms"]
    assert (found["costliest"][0]["layer"], found["costliest"][0]["reason"]) == (LAYER, "Tanh on the shaves")
    plain = built.run("inspect", built.blob("m")).stdout
    assert "estimated {ms:g} ms ({low:g} to {high:g}".format(**built.estimate) in plain
    assert "more of its work is in Tanh stages" in plain and ascii(LAYER) in plain and LAYER not in plain


def test_the_reports_and_the_card_give_it_with_its_range(built):
    built.run("release", "version=1")
    with tarfile.open(built / "cache/release/cam-1.tar.gz") as bundle:
        card, rivals = (bundle.extractfile(f"cam-1/models/{n}/README.md").read().decode() for n in ("m", "rivals"))
    assert all(words.estimate(built.estimate) in page for page in (*built.pages, card))
    assert rivals.count("estimated") == 4


def test_the_fastest_is_the_least_estimate_that_a_camera_can_load(built):
    (choice,) = json.loads(built.report)["choices"]
    times = {row["model"].partition("@")[2]: row["estimate"]["ms"] for row in choice["ranking"]}
    assert list(times) == ["more", "few", "all"] and times["all"] < times["more"] < times["few"]
    assert choice["by"].startswith("estimated time") and choice["by"].endswith("that a camera can load")


def test_a_slower_estimate_is_shown_and_is_no_regression(built, tmp_path):
    project = built.copy(tmp_path / "cam")
    project.write("before.json", built.report)
    project.edit("models.toml", "shaves = 4", "shaves = 1")
    (row,) = json.loads(project.run("diff", "before.json", "model=m", "--json").stdout)["artifacts"]
    (change,) = (own for own in row["changes"] if own["kind"] == "estimate")
    assert change["before"] == built.estimate and change["after"]["ms"] > 1.2 * built.estimate["ms"]
    text = project.run("diff", "before.json", "model=m").text
    assert all(words.estimate(change[side]) in text for side in ("before", "after"))


def test_a_report_from_before_estimates_still_compares(built):
    report = json.loads(built.report)
    for task in report["tasks"]:
        (task.get("artifact") or {}).pop("estimate", None)
    built.write("earlier.json", json.dumps(report))
    (row,) = json.loads(built.run("diff", "earlier.json", "model=m", "--json").stdout)["artifacts"]
    assert row["status"] == "unchanged" and "estimate" not in row["before"]["artifact"]


@pytest.mark.tier("quick")
def test_a_shipped_blob_has_an_estimate_and_no_names(corpus):
    found = irforge.Blob(
        corpus / "blob/landmarks-regression-retail-0009/landmarks-regression-retail-0009.blob"
    ).inspect()
    assert found["estimate"]["low"] < 2000 / 431.68 < found["estimate"]["high"]  # Its published rate, in two streams.
    assert found["costliest"][0]["layer"].startswith("stage ")
