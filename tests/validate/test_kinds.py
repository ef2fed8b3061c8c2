"""Each output is judged as what it is: sound heads pass in FP16, and the same heads with a fault do not."""

import numpy as np
import onnx.reference
import pytest
from onnx import TensorProto

from tests import heads, networks
from tests.project import Project

pytestmark = [pytest.mark.tier("rest"), pytest.mark.xdist_group("kinds")]

# How each is compared, and its faults.
HEADS = {
    "joined": (["values at 0:4 of axis 1", "probabilities at 4:7 of axis 1"], ["inverted", "weaker"]),
    "multiplied": (["values at 0:4 of axis 1", "probabilities at 4:7 of axis 1"], ["inverted"]),
    "linear": (["values at 0:4 of axis 1", "values at 4:7 of axis 1"], ["inverted"]),
    "offset": (["values"], ["zeroed"]),
    "biased": (["values at 0:4 of axis 1", "values at 4:5 of axis 1"], ["zeroed"]),
    "sparse": (["labels"], ["blank"]),
    "rounded": (["labels"], ["blank"]),
    "signs": (["labels"], ["inverted"]),
    "masks": (["labels"], ["dead"]),
    "tags": (["labels"], ["dead"]),
    "rankings": (["labels"], ["dead"]),
    "planes": (["labels", "labels"], ["weaker"]),
    "peaks": (["labels"], ["dead"]),
    "label_map": (["labels"], ["weaker", "renamed"]),
    "ranking": (["values", "labels"], ["weaker", "renamed"]),
    "mask": (["labels"], ["stricter"]),
    "voted": (["values at 0:4 of axis 1", "labels at 4:5 of axis 1"], ["weaker"]),
    "pixels": (["values"], ["brighter"]),
    "quantised": (["quantised values"], ["biased"]),
    "top_rows": (["rows, as sets"], ["inverted", "weaker", "shifted", "renamed"]),
    "top_lists": (["rows, as sets, with scores, classes"], ["shifted", "renamed"]),
    "top_points": (["rows, as sets"], ["turned"]),
    "suppressed": (["rows, as sets"], ["shifted", "crowded", "weaker"]),
    "masked": (["values"], ["inverted"]),
    "not_finite": (["values at 0:2 of axis 1", "values at 2:10 of axis 1"], ["more"]),
}
FAULTS = [(head, fault) for head, (_, faults) in HEADS.items() for fault in faults]
ON_MYRIAD = ["joined", "label_map", "ranking", "mask", "top_rows", "quantised", "suppressed"]
TIED = ["label_map", "ranking", "mask", "top_rows"]


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return Project(tmp_path_factory.mktemp("kinds"))


def save_typed(path, nodes, weights, takes, gives):
    networks.save(path, nodes, {"x": [1, 6]}, ["y"], weights)
    model = onnx.load(path)
    model.graph.input[0].type.tensor_type.elem_type, model.graph.output[0].type.tensor_type.elem_type = takes, gives
    onnx.save(model, path)


def entry(name, source, more=""):
    return f'[models.{name}]\nonnx_model = "{source}.onnx"\n{more}\n'


@pytest.fixture(scope="module")
def sound(project):
    for head in HEADS:
        getattr(heads, head)(project / f"{head}.onnx")
    entries = (entry(head, head, 'targets = ["CPU", "MYRIAD"]' * (head in ON_MYRIAD)) for head in HEADS)
    return project.manifest('[build]\ntargets = ["CPU"]\n' + "".join(entries)).run(expect=None)


def with_expected(project, head, count=6):
    """The keys that hold a model to the sound head's outputs."""
    source = onnx.reference.ReferenceEvaluator(str(project / f"{head}.onnx"))
    side = source.proto_.graph.input[0].type.tensor_type.shape.dim[2].dim_value
    for index, sample in enumerate(np.random.default_rng(0).uniform(-1, 1, (count, 1, 3, side, side)).astype("f4")):
        with np.errstate(invalid="ignore"):
            outputs = dict(zip(source.output_names, source.run(None, {"image": sample}), strict=True))
        for folder, arrays in (("data", {"image": sample}), ("expected", outputs)):
            (project / f"{head}-{folder}").mkdir(exist_ok=True)
            np.savez(project / f"{head}-{folder}/{index}.npz", **{name: own[None] for name, own in arrays.items()})
    return f'validate.data = "{head}-data"\nvalidate.expected = "{head}-expected"'


@pytest.fixture(scope="module")
def faulty(project, sound):
    keys = {head: with_expected(project, head) for head in HEADS}
    entries = [entry(head, head, keys[head]) for head in HEADS]
    for head, fault in FAULTS:
        getattr(heads, head)(project / f"{head}-{fault}.onnx", fault)
        entries.append(entry(f"{head}-{fault}", f"{head}-{fault}", keys[head]))
    return project.manifest('[build]\ntargets = ["CPU"]\n[defaults]\nconverter = "ovc"\n' + "".join(entries)).run(
        expect=1
    )


@pytest.mark.parametrize(("head", "target"), [(h, "CPU") for h in HEADS] + [(h, "MYRIAD") for h in ON_MYRIAD])
def test_a_sound_head_passes_and_the_report_says_how(sound, head, target):
    task = sound.task("validate", head, target)
    assert task["status"] == "built", task["reason"]
    assert sorted(row["how"] for row in task["detail"]["comparisons"]) == sorted(HEADS[head][0])


@pytest.mark.parametrize("head", TIED)
def test_near_ties_did_flip_in_those_that_passed(sound, head):
    metrics = sound.task("validate", head, "MYRIAD")["metrics"]
    assert 0.5 < metrics["matching"] < 1 or (head == "top_rows" and metrics["max_abs_error"] > 100)


def test_values_that_are_not_finite_on_both_sides_get_a_note(sound):
    assert sound.task("validate", "not_finite")["notes"] == [
        '4,096 values of "y" are NaN, infinite or masked, as the reference\'s are.'
    ]


@pytest.mark.parametrize(("head", "fault"), FAULTS)
def test_a_fault_fails(faulty, head, fault):
    assert faulty.task("validate", head)["status"] == "built"
    task = faulty.task("validate", f"{head}-{fault}")
    assert task["status"] == "failed" and task["reason"].startswith('Output "') and "rounding" not in task["reason"]


def test_a_blank_mask_fails_although_nearly_every_pixel_agrees(faulty):
    task = faulty.task("validate", "sparse-blank")
    assert task["metrics"]["matching"] > 0.99 and "are not the background" in task["reason"]


def test_the_manifest_has_the_last_word(project, faulty):
    keys = {head: with_expected(project, head) for head in ("joined", "label_map", "top_rows", "top_lists", "pixels")}
    cases = {
        "whole": ("joined-inverted", "outputs.y = { parts = [7], axis = 1 }", None),
        "parts": ("joined-inverted", "outputs.y = { parts = [4, 3], axis = 1 }", "for its values at 4:7 of axis 1"),
        "wider": ("joined-weaker", "outputs.y.share = 0.25", None),
        "as-before": ("joined-inverted", "tolerance.atol = 1", None),
        "own": ("joined-weaker", "tolerance.atol = 9\nvalidate.outputs.y.tolerance.atol = 0.05", "0.05 is allowed"),
        "kind-first": ("joined-inverted", "tolerance.atol = 9\nvalidate.outputs.y.share = 0.02", "is off by"),
        "exact": ("label_map-weaker", 'outputs.y.kind = "exact"', "where 0 is allowed"),
        "mostly": ("label_map-weaker", "outputs.y.agreement = 0.8", None),
        "in-order": ("top_rows", "tolerance.atol = 0.5", "is off by"),
        "one-list": ("top_lists-renamed", "outputs.scores.tolerance.atol = 0.1", "does not have the reference's rows"),
        "steps": ("pixels-brighter", 'outputs.y.kind = "quantised"', None),
        "misspelt": ("joined", 'outputs.yy.kind = "values"', 'The model has no output "yy". Did you mean "y"?'),
        "misfit": ("joined", "outputs.y.parts = [4, 3]", "is [1, 7, 256], and its parts do not add up"),
    }
    entries = (
        entry(n, source, f"{keys[source.split('-')[0]]}\nvalidate.{more}") for n, (source, more, _) in cases.items()
    )
    run = project.manifest('[build]\ntargets = ["CPU"]\n[defaults]\nconverter = "ovc"\n' + "".join(entries)).run(
        expect=1
    )
    for name, (_, _, words) in cases.items():
        task = run.task("validate", name)
        assert (task["status"] == "failed") == bool(words) and (words or "") in task["reason"], (name, task["reason"])
    page = (project / "cache/reports/index.html").read_text()
    assert "Compared as" in page and "rows, as sets, with scores, classes" in page


def test_a_blob_with_no_graph_is_judged_by_the_values_expected_of_it(project, faulty):
    names = ["joined", "joined-inverted", "top_rows", "top_rows-shifted", "label_map", "label_map-renamed"]
    names += ["mask", "mask-stricter"]
    project.manifest('[build]\ntargets = ["MYRIAD"]\n' + "".join(entry(name, name) for name in names)).run("compile")
    entries = []
    for name in names:
        project.write(f"{name}.blob", project.blob(name).read_bytes())
        rows = 'validate.outputs.y.kind = "rows"' * name.startswith("top_rows")
        entries.append(
            f'[models.{name}]\nmodel = "{name}.blob"\n{with_expected(project, name.split("-")[0])}\n{rows}\n'
        )
    run = project.manifest('[build]\ntargets = ["MYRIAD"]\n' + "".join(entries)).run(expect=1)
    assert run.having("failed") == {f"validate:{name}:MYRIAD" for name in names if "-" in name}


def test_agreement_counts_the_pixels_of_a_map(project, faulty):
    heads.Head(5, side=48).save(project / "scores.onnx", y="map")
    heads.Head(5, [1, 1, 1, 1, 0.7], side=48).save(project / "scores-weaker.onnx", y="map")
    metric = 'validate.metrics = [{ type = "agreement" }]'
    names = ["label_map-renamed", "label_map-weaker", "scores-weaker"]
    entries = (
        entry(n, n, f'precisions = ["FP32"]\n{with_expected(project, n.split("-")[0])}\n{metric}') for n in names
    )
    run = project.manifest('[build]\ntargets = ["CPU"]\n' + "".join(entries)).run(expect=1)
    renamed, labels, scores = (run.task("validate", name)["metrics"] for name in names)
    assert renamed["agreement"] == 0 and 0.8 < labels["agreement"] < 0.99
    assert labels["agreement"] == pytest.approx(labels["matching"]) == pytest.approx(scores["agreement"], abs=1e-3)


def test_accuracy_reads_a_ranking_as_classes(project):
    nodes = [networks.node("TopK", ["x", "k"], ["best", "y"])]
    save_typed(project / "best.onnx", nodes, {"k": np.array([3])}, TensorProto.FLOAT, TensorProto.INT64)
    np.save(project / "x.npy", np.float32([[0, 1, 2, 3, 4, 5], [5, 4, 3, 2, 1, 0], [1, 2, 5, 0, 4, 3]]))
    np.save(project / "classes.npy", [5, 1, 0])
    metrics = '[{ type = "accuracy" }, { type = "accuracy", top_k = 2 }]'
    keys = f'targets = ["CPU"]\nvalidate = {{ data = "x.npy", annotation = "classes.npy", metrics = {metrics} }}'
    found = project.manifest(entry("best", "best", keys)).run().task("validate")["metrics"]
    assert (found["accuracy@top1"], found["accuracy@top2"]) == pytest.approx((1 / 3, 2 / 3))


def test_fractions_of_an_integer_input_are_not_exact(project):
    nodes = [networks.node("Cast", ["x"], ["real"], to=1), networks.node("Div", ["real", "white"], ["y"])]
    save_typed(project / "bytes.onnx", nodes, {"white": 255.0}, TensorProto.UINT8, TensorProto.FLOAT)
    task = project.manifest(entry("bytes", "bytes", 'targets = ["CPU"]\nconverter = "ovc"')).run().task("validate")
    assert [row["how"] for row in task["detail"]["comparisons"]] == ["values"]
