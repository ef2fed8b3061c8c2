"""With no [baseline] table, `irforge diff` stops what nothing vouches for, and lets sound changes through."""

import json
import shutil

import numpy as np
import onnx
import pytest
from msgspec.structs import replace
from onnx import numpy_helper

from converters.validate.scoring import flips
from converters.validate.scoring.gaps import Gap
from irforge.run.review import changes, rows
from tests import networks
from tests.project import Project
from tests.repositories import commit, worsen
from tests.run.test_review import entry
from tests.ui.test_diff import diff, regressions

pytestmark = pytest.mark.xdist_group("diff defaults")
node = networks.node

DIGITS = """mo_params = { mean_values = [127.5], scale_values = [127.5] }
adapter = "classification"
validate.data = "models/digits-images.npy"
"""
TRUTH = 'validate.annotation = "models/digits-classes.npy"\nvalidate.metrics = [{ type = "accuracy" }]\n'
CAMERA = 'onnx_model = "colour.onnx"\nmo_params.scale = 255\ntargets = ["OAK"]\nvalidate.samples = 2\n'
MANIFEST = f"""
[defaults]
converter = "ovc"
[models.flipping]
onnx_model = "flipping.onnx"
{DIGITS}
[models.retrained]
onnx_model = "retrained.onnx"
{DIGITS}{TRUTH}
[models.redefined]
onnx_model = "retrained.onnx"
{DIGITS}{TRUTH.replace('"accuracy"', '"accuracy", name = "right", top_k = 1')}
[models.embedding]
onnx_model = "embedding.onnx"
validate.metrics = [{{ type = "cosine" }}]
[models.two-heads]
onnx_model = "two-heads.onnx"
{DIGITS.replace('"classification"', '{ type = "classification", output = "prob" }')}{TRUTH}
[models.labelled]
onnx_model = "models/digits.onnx"
labels = "swapped.txt"
{DIGITS}
[models.resaved]
onnx_model = "models/digits.onnx"
labels = "resaved.txt"
{DIGITS}
[models.camera]
{CAMERA}validate.preprocessing = [{{ type = "resize" }}]
[models.old-name]
onnx_model = "old-name.onnx"
{DIGITS}{TRUTH}
[models.halved]
onnx_model = "models/digits.onnx"
precisions = ["FP32"]
{DIGITS}
"""


def with_a_tail(project, name, nodes, weights, outputs=("prob",)):
    """Saves the digits' model with further nodes after its probabilities, which they read as `p`."""
    model = onnx.load(project / "models/digits.onnx")
    next(step for step in model.graph.node if "prob" in step.output).output[0] = "p"
    model.graph.node.extend(nodes)
    model.graph.initializer.extend(numpy_helper.from_array(np.float32(v), k) for k, v in weights.items())
    model.graph.output.extend(onnx.helper.make_tensor_value_info(output, 1, None) for output in outputs[1:])
    onnx.save(model, project / f"{name}.onnx")


def write_models(project, changed):
    turned = {"turn": np.roll(np.eye(10), changed, axis=1)}
    with_a_tail(project, "flipping", [node("MatMul", ["p", "turn"], ["prob"])], turned)
    with_a_tail(project, "retrained", [node("Pow", ["p", "power"], ["prob"])], {"power": 0.1 if changed else 1})
    heads = [node("Identity", ["p"], ["prob"]), node("Mul", ["p", "sign"], ["extra"])]
    with_a_tail(project, "two-heads", heads, {"sign": -2 if changed else 2}, ("prob", "extra"))
    networks.convnet(project / "embedding.onnx", seed=changed)
    names = (project / "models/digits-labels.txt").read_text().split()
    project.write("swapped.txt", "\n".join([*names[:3], *names[3:5][:: -1 if changed else 1], *names[5:]]))
    project.write("resaved.txt", "\r\n".join(names).encode("utf-16" if changed else "utf-8"))


@pytest.fixture(scope="module")
def changed(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("defaults")).with_examples().manifest(MANIFEST)
    project.write(".gitignore", "cache\nsaved.json\n")
    write_models(project, 0)
    networks.convnet(project / "colour.onnx")
    shutil.copy(project / "models/digits.onnx", project / "old-name.onnx")
    project.run()
    shutil.copy(project / "cache/reports/last-run.json", project / "saved.json")
    commit(project)
    write_models(project, 1)
    (project / "old-name.onnx").unlink()
    shutil.copy(project / "models/digits.onnx", project / "new-name.onnx")
    worsen(project / "new-name.onnx")
    project.edit("models.toml", "old-name", "new-name")
    project.edit("models.toml", '{ type = "resize" }', '{ type = "letterbox" }, { type = "bgr_to_rgb" }')
    project.edit("models.toml", "top_k = 1", "top_k = 5")
    project.edit("models.toml", '["FP32"]', '["FP16"]')
    return project, {row["model"]: row for row in diff(project, expect=1).artifacts}


WANTED = {
    "flipping": {"flipped", "prob"},
    "embedding": {"scores"},
    "two-heads": {"extra"},
    "labelled": {"labels"},
    "camera": {"preprocessing", "archive's dai_type of image", "archive's resize_mode of image"},
    "new-name": {"accuracy@top1"},
    "redefined": {"prob"},
    "retrained": set(),
    "resaved": set(),
    "halved": set(),
}


@pytest.mark.parametrize("name", WANTED)
def test_what_regresses(changed, name):
    assert changed[1][name]["status"] == "changed" and regressions(changed[1][name]) == WANTED[name]


def test_what_is_said(changed):
    project, found = changed
    assert found["flipping"]["moved"]["flipped"] == 300 and found["retrained"]["moved"]["distances"][0]["share"] > 1
    assert {side["metrics"]["cosine"] > 0.999 for side in map(found["embedding"].get, ("before", "after"))} == {True}
    assert "old-name" not in found and found["new-name"]["before"]["model"] == "old-name"
    (labels,) = found["labelled"]["changes"]
    assert (labels["before"], labels["after"]) == (["3 three", "4 four"], ["3 four", "4 three"])
    accepted = [word for row in found.values() if row["accept"] for word in ("--accept", row["accept"])]
    assert "no regression but those accepted" in project.run("diff", *accepted).stdout


def test_a_report_of_an_earlier_irforge_shows_the_same_and_outputs_that_are_lost_vouch_for_nothing(changed):
    project = changed[0]
    report = json.loads((project / "saved.json").read_text())
    for task in report["tasks"]:
        for key in ("labels", "archive") if task.get("artifact") else ():
            task["artifact"]["interface"].pop(key, None)
        if task.get("trial"):
            task["trial"]["outputs"][0] = "0" * 64
    project.write("cache/earlier.json", json.dumps(report))
    found = {row["model"]: regressions(row) for row in diff(project, "cache/earlier.json", expect=1).artifacts}
    assert [found[name] for name in ("flipping", "labelled", "camera")] == [{"unknown"}, {"labels"}, {"preprocessing"}]
    assert [found[name] for name in ("retrained", "halved")] == [set(), set()]


def test_both_sides_are_timed_now_and_a_stored_timing_is_compared_with_nothing(changed):
    project = changed[0]
    stored = next(t for t in json.loads((project / "saved.json").read_text())["tasks"] if t["model"] == "halved" and t.get("trial"))  # fmt: skip

    def objects():
        return len(list((project / "cache/store/actions").glob("*/*")))

    before = objects()
    (row,) = diff(project, "model=halved").artifacts
    assert objects() - before == 6 and row["before"]["trial"]["spread_ms"] != stored["trial"]["spread_ms"]
    assert "%" in next(line for line in project.run("diff", "model=halved").stdout.splitlines() if "latency" in line)
    said = project.run("diff", "saved.json", "model=halved").stdout
    assert "%" not in next(line for line in said.splitlines() if "latency" in line)


@pytest.mark.tier("quick")
def test_a_model_that_is_renamed_as_it_stops_building_is_followed_and_another_model_is_not():
    broken = replace(entry(model="new", name="new", verdict="failed"), artifact=None, trial=None)
    (row,) = rows.paired([entry()], [broken])
    assert [change.kind for change in changes.between(row.before, row.after)][:2] == ["name", "verdict"]
    other = entry(model="other", name="other", outputs=[("y", [1, 4])])
    assert {row.status for row in rows.paired([entry()], [other])} == {"added", "removed"}


@pytest.mark.tier("quick")
def test_rounding_moves_neither_a_tie_nor_the_order_of_rows():
    assert flips.is_a_tie(np.array([5.001, 5, 0, -900]), np.array([5, 5.001, 0, -900]))
    assert not flips.is_a_tie(np.array([5.5, 5, 0, 0, -900]), np.array([5, 5.5, 0, 0, -900]))
    table = np.array([[[1, 0.5, 10, 10], [2, 0.5, 200, 300]]])
    as_rows, as_values = Gap("y", {"outputs": {}, "rows": [{"axes": {"y": -2}}]}), Gap("y", {"outputs": {}, "rows": []})
    for gap in (as_rows, as_values):
        gap.add(table, table[:, ::-1])
    assert as_rows.distance()["share"] == 0 and as_values.distance()["share"] > 1


@pytest.mark.tier("quick")
def test_scores_are_not_hidden_by_the_boxes_beside_them():
    parts = {"parts": [{"kind": "values"}, {"kind": "probabilities"}], "runs": [[1], [4, 1]], "table": [0, 1]}
    for kinds in ({"outputs": {"y": parts}, "rows": []}, {"outputs": {}, "rows": [{"axes": {"y": -2}}]}):
        gap = Gap("y", kinds)
        gap.add(np.array([[100, 100, 300, 300, 0.9]]), np.array([[100, 100, 300, 300, 0.45]]))
        assert gap.distance()["share"] == pytest.approx(0.5)
