"""Builds that agree with their reference and are wrong all the same, each beside a twin that is sound."""

import json

import numpy as np
import pytest
from PIL import Image

from tests import networks
from tests.networks import node
from tests.project import Project

pytestmark = [pytest.mark.tier("rest"), pytest.mark.xdist_group("unearned")]

PASSED = ("built", "restored", "up-to-date")
BYTES = "mean_values = [127.5], scale_values = [127.5]"
DIGITS = f"""onnx_model = "models/digits.onnx"
mo_params = {{ {BYTES} }}
validate.data = "models/digits-images.npy"
"""
TRUTH = 'validate.annotation = "models/digits-classes.npy"\n'
DROP = 'validate.metrics = [{ type = "accuracy", max_drop = 0.02 }]\n'
UNIT = "mo_params = { mean_values = [0.485, 0.456, 0.406], scale_values = [0.229, 0.224, 0.225] }\n"
NET = 'onnx_model = "net.onnx"\n'
PHOTOS = 'validate.data = "pictures"\n'
INT8 = 'precisions = ["INT8"]\n'


def _digits_in_folders(project):
    """The model is right on the first five classes only, as the others' pictures are filed under the next class."""
    pixels, classes = (np.load(project / f"models/digits-{name}.npy") for name in ("images", "classes"))
    for index, (picture, label) in enumerate(zip(pixels[:, 0], classes, strict=True)):
        folder = project / f"folders/{label if label < 5 else 5 + (label + 1) % 5}"
        folder.mkdir(parents=True, exist_ok=True)
        Image.fromarray(picture).save(folder / f"{index}.png")
    np.save(project / "renumbered.npy", (classes + 1) % 10)
    np.save(project / "fractions.npy", pixels / np.float32(255))
    np.save(project / "some.npy", pixels[100:160])
    np.save(project / "copy.npy", pixels)
    for name, step in (("half", 2), ("most", 50)):
        kept = [index for index in range(len(classes)) if index % step]
        project.write(f"{name}.txt", "".join(f"digits-images.npy[{index}] {classes[index]}\n" for index in kept))


def _with_expected(project, name, inputs, **outputs):
    np.save(project / f"{name}-x.npy", inputs.astype(np.float32))
    np.savez(project / f"{name}-y.npz", **outputs)
    return f'validate.data = "{name}-x.npy"\nvalidate.expected = "{name}-y.npz"\n'


def _logits(project):
    """The model doubles its input. Three faces stand among a background that reaches -11,000."""
    networks.passthrough(project / "twice.onnx", x=[1, 896])
    logits = -np.random.default_rng(0).exponential(40, (4, 896)) - 3
    logits[:, :3], logits[:, 3], faces = (2.0, 0.5, 1.2), -237, np.arange(896) < 3
    drifted = np.where(np.arange(896) == 3, -247, logits)
    logits[:, 4:40] = -np.geomspace(300, 11000, 36)
    cases = {
        "faces-lost": (logits - 20 * faces, logits),
        "drifted": (drifted, np.where(drifted == -247, -237, drifted)),
    }
    return {
        name: 'onnx_model = "twice.onnx"\n' + _with_expected(project, name, got / 2, x_out=wanted)
        for name, (got, wanted) in cases.items()
    }


def _quantised_scores(project):
    """Boxes in pixels and scores from 0 to 1 share one quantised output, with steps of a quarter."""
    nodes = [
        node("Mul", ["x", "pixels"], ["boxes"]),
        node("Sigmoid", ["logits"], ["scores"]),
        node("Concat", ["boxes", "scores"], ["joined"], axis=1),
        node("QuantizeLinear", ["joined", "step", "zero"], ["steps"]),
        node("DequantizeLinear", ["steps", "step", "zero"], ["y"]),
    ]
    weights = {"pixels": 60.0, "step": 0.25, "zero": np.uint8(0), "w": np.full((32, 32), -0.5) + 16 * np.eye(32)}
    nodes.insert(0, node("MatMul", ["x", "w"], ["logits"]))
    networks.save(project / "joined.onnx", nodes, {"x": [1, 32]}, ["y"], weights)
    x = np.random.default_rng(0).uniform(0, 1, (8, 32))
    boxes, scores = np.rint(x * 240) / 4, np.rint(4 / (1 + np.exp(-x @ weights["w"]))) / 4
    assert np.ptp(scores) == 1
    return {
        name: 'onnx_model = "joined.onnx"\nprecisions = ["FP32"]\n'
        + _with_expected(project, name, x, y=np.hstack([boxes, wanted]))
        for name, wanted in (("scores-right", scores), ("scores-inverted", 1 - scores))
    }


def _two_outputs(project):
    random = np.random.default_rng(0)
    first, second, x = random.normal(size=(8, 6)), random.normal(size=(8, 20)), random.choice([-1.0, 1.0], (100, 8))
    nodes = [node("MatMul", ["x", "a"], ["first"]), node("MatMul", ["x", "b"], ["second"])]
    for name, factor in (("two", 1), ("two-skewed", 1.04)):
        weights = {"a": first, "b": second * factor}
        networks.save(project / f"{name}.onnx", nodes, {"x": [1, 8]}, ["first", "second"], weights)
    keys = f"""onnx_model = "two.onnx"\n{INT8}adapter = {{ type = "raw", output = "first" }}
validate.metrics = [{{ type = "cosine", min = 0.99 }}]\n"""
    return {
        name: keys + _with_expected(project, name, x, first=x @ first, second=sign * x @ second)
        for name, sign in (("second-right", 1), ("second-negated", -1))
    }


def _models(project):
    networks.convnet(project / "net.onnx")
    networks.convnet(project / "nan.onnx", gains=(np.nan,) * 3)
    networks.save(
        project / "one-nan.onnx", [node("Mul", ["x", "w"], ["y"])], {"x": [1, 3]}, ["y"], {"w": [1, np.nan, 2]}
    )
    (project / "pictures").mkdir()
    for index, pixels in enumerate(np.random.default_rng(0).integers(0, 256, (4, 8, 8, 3), np.uint8)):
        Image.fromarray(pixels).save(project / f"pictures/{index}.png")
    _digits_in_folders(project)
    shaves = "".join(f'candidates.s{n}.targets = [{{ name = "OAK", shaves = {n} }}]\n' for n in (16, 6))
    return {
        **_logits(project),
        **_quantised_scores(project),
        **_two_outputs(project),
        "nan": 'onnx_model = "nan.onnx"\nprecisions = ["FP32"]\n',
        "one-nan": 'onnx_model = "one-nan.onnx"\n',
        "nan-excused": 'extends = "nan"\nvalidate.evidence = "none"\n',
        "nan-optional": 'extends = "nan"\ntargets = [{ name = "CPU", optional = true }]\n',
        "only-int8": DIGITS + TRUTH + INT8 + 'targets = ["OAK"]\n',
        "both": DIGITS + TRUTH + DROP + 'precisions = ["FP16", "INT8"]\ntargets = ["CPU", "MYRIAD"]\n',
        "subset": DIGITS.replace("models/digits-images.npy", "folders")
        + 'validate.annotation = "folders"\nvalidate.samples = 20\n',
        "unscored": DIGITS + TRUTH,
        "renumbered": DIGITS + DROP + 'validate.annotation = "renumbered.npy"\n',
        "weak": 'extends = "renumbered"\nvalidate.metrics = [{ type = "accuracy", min = 0 }]\n',
        "half": DIGITS + 'validate.annotation = "half.txt"\n',
        "half-of-some": 'extends = "half"\nvalidate.samples = 20\n',
        "most": DIGITS + 'validate.annotation = "most.txt"\n',
        "same-data": DIGITS + TRUTH + DROP + INT8 + 'calibration.data = "./models/digits-images.npy"\n',
        "overlap": DIGITS + TRUTH + DROP + 'precisions = ["FP16", "INT8"]\ncalibration.data = "some.npy"\n',
        "copied": DIGITS + TRUTH + DROP + INT8 + 'calibration.data = "copy.npy"\n',
        "unit-on-a-camera": NET + UNIT + 'targets = ["OAK"]\n',
        "unit-unstated": NET + UNIT,
        "unit-on-pictures": NET + UNIT + PHOTOS,
        "unit-on-fractions": NET + UNIT + PHOTOS + 'validate.preprocessing = [{ type = "linear", a = 0.003921 }]\n',
        "unit-as-a-step": NET
        + PHOTOS
        + 'validate.preprocessing = [{ type = "normalization", mean = 0.5, std = 0.5 }]\n',
        "factor": NET + "mo_params.scale = 0.003921\n",
        "factor-on-pictures": 'extends = "factor"\n' + PHOTOS,
        "factor-meant": 'extends = "factor"\ninputs = [{ name = "image", range = [0, 1] }]\n',
        "twice": DIGITS.replace("models/digits-images", "fractions"),
        "rivals": DIGITS + TRUTH + DROP + 'objective = "smallest"\ncandidates.full.precisions = ["FP32"]\n'
        "candidates.dim.mo_params.mean_values = [400]\ncandidates.near.mo_params.scale_values = [128]\n",
        "best": DIGITS.replace("mean_values = [127.5]", "mean_values = [400]") + TRUTH + 'objective = "smallest"\n'
        'candidates.asis = {}\ncandidates.mended = { precisions = ["FP32"], mo_params.mean_values = [127.5] }\n',
        "untold": DIGITS + 'objective = "smallest"\ncandidates.full.precisions = ["FP32"]\n'
        "candidates.dim.mo_params.scale_values = [255]\n",
        "shaves": DIGITS + 'objective = "fastest"\n' + shaves,
    }


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("unearned")).with_examples()
    tables = "".join(f"[models.{name}]\n{keys}\n" for name, keys in _models(project).items())
    project.manifest(f'[defaults]\nconverter = "ovc"\n{tables}')
    run = project.run(expect=1)
    run.choices = {
        one["model"]: one for one in json.loads((project / "cache/reports/last-run.json").read_text())["choices"]
    }
    return project, run


@pytest.fixture
def run(built):
    return built[1]


@pytest.mark.parametrize(
    ("step", "model", "words"),
    [
        ("validate", "nan", "are NaN for every sample, so there is nothing to compare with. Check the model's weights"),
        ("validate", "one-nan", '1 of the values of "y" are NaN for every sample'),
        ("compile", "only-int8", "not INT8, so nothing is built for OAK"),
        ("validate", "faces-lost", "for its logits: -19.5 against the reference's 0.5"),
        ("validate", "scores-inverted", "for its quantised values at 32:64 of axis 1"),
        ("validate", "second-negated", 'Output "second" has an RMS error of '),
        ("validate", "renumbered", "where guessing would give 0.101, so the metrics show nothing. The likely causes"),
        ("validate", "half", "Only 150 of 300 samples could be used"),
        ("validate", "half-of-some", "Only 150 of 300 samples could be used"),
        ("validate", "copied", "Every sample of the validation data also calibrates"),
        (
            "compile",
            "unit-on-a-camera",
            "mean_values = [123.675, 116.28, 103.53], scale_values = [58.395, 57.12, 57.375]",
        ),
        ("validate", "unit-unstated", 'say so:\ninputs = [{ name = "image", range = [0, 1] }]'),
        ("validate", "unit-on-pictures", "mean_values = [123.675, 116.28, 103.53]"),
        ("validate", "unit-as-a-step", '{ type = "normalization", mean = [127.5], std = [127.5] }'),
        ("validate", "factor", "scale_values = [255] }\nIf its pixels do run from 0 to 1, say so"),
        ("validate", "factor-on-pictures", "the scale divides, so 0.003921 takes them to 65,034"),
        ("validate", "twice", "runs from 0 to 1, so it is normalised already"),
    ],
)
def test_it_fails_and_names_the_cause(run, step, model, words):
    task = run.task(step, model)
    assert task["status"] == "failed" and words in task["reason"]


@pytest.mark.parametrize(
    "model", ["drifted", "scores-right", "second-right", "weak", "most", "unit-on-fractions", "factor-meant"]
)
def test_its_sound_twin_passes(run, model):
    assert run.task("validate", model)["status"] in PASSED


def test_no_artifact_that_failed_lies_where_a_good_one_would(built):
    for model in ("nan", "one-nan", "faces-lost", "renumbered", "half", "unit-on-pictures", "factor"):
        assert not list((built[0] / "cache/blobs" / model).rglob("*.blob")), model
        assert list((built[0] / "cache/failed" / model).rglob("*.blob")), model


@pytest.mark.parametrize("model", ["nan-excused", "nan-optional"])
def test_only_the_manifest_excuses_a_lack_of_evidence(built, model):
    task = built[0].run(f"model={model}").task("validate")
    assert (task["status"], task["evidence"]) == ("skipped", "none")


def test_a_precision_that_a_target_lacks_is_no_row_unless_it_is_all_that_is_asked(built):
    project, run = built
    rows = {(t["precision"], t["target"]) for t in run.tasks if (t["model"], t["step"]) == ("both", "validate")}
    assert rows == {("FP16", "CPU"), ("FP16", "MYRIAD"), ("INT8", "CPU")}
    assert {task["target"] for task in project.run("model=both", "precision=INT8").tasks} == {None, "CPU"}
    assert "nothing is built for MYRIAD" in project.run("model=both", "precision=INT8", "target=MYRIAD", expect=1).text
    assert "would build nothing" in project.run("model=both", "target=ORT", expect=3).text


def test_a_subset_is_spread_over_the_classes(run):
    metrics = run.task("validate", "subset")["metrics"]
    assert metrics["samples"] == 20 and 0.4 <= metrics["accuracy@top1"] <= 0.55


def test_an_annotation_is_scored_with_no_metric_named(run):
    assert run.task("validate", "unscored")["metrics"]["accuracy@top1"] > 0.95


@pytest.mark.parametrize("model", ["both", "same-data", "overlap"])
def test_every_precision_is_scored_without_the_samples_that_calibrate(run, model):
    tasks = [task for task in run.tasks if (task["model"], task["step"]) == (model, "validate")]
    assert {(task["status"] in PASSED, task["metrics"]["samples"]) for task in tasks} == {(True, 240)}
    assert "60 inferences" in run.task("convert", model, precision="INT8")["notes"][-1]


def test_the_table_gives_the_count_where_precisions_stand_side_by_side(built):
    assert built[0].run("model=overlap").stdout.count("on 240 samples") == 2


@pytest.mark.parametrize(
    ("model", "winner", "loser", "words"),
    [
        ("rivals", "near", "dim", "and the model's own source has 0.9"),
        ("best", "mended", "asis", "and the source of best@mended has 0.9"),
        ("untold", "full", "dim", "It matches its own options, but not the model's own source"),
    ],
)
def test_a_candidate_is_held_to_more_than_its_own_source(run, model, winner, loser, words):
    lost = run.task("validate", f"{model}@{loser}")
    assert run.choices[model]["winner"]["model"] == f"{model}@{winner}" and lost["lost"] and words in lost["reason"]


def test_a_blob_that_no_camera_can_load_never_wins(run):
    assert run.choices["shaves"]["winner"]["model"] == "shaves@s6"
    assert "an OAK's camera leaves 13 at most" in run.task("compile", "shaves@s16")["reason"]


def test_a_fault_of_conversion_that_int8_would_hide_is_found_before_quantising(built, tmp_path):
    project = built[0].copy(tmp_path / "project")
    keys = 'converter = "ovc"\nprecisions = ["FP32", "INT8"]\nvalidate.data = "second-right-x.npy"'
    project.manifest("".join(f'[models.{n}]\nonnx_model = "{n}.onnx"\n{keys}\n' for n in ("two", "two-skewed")))
    project.run("convert", "precision=FP32")
    project.plant("two", "two-skewed", "FP32")
    task = project.run("model=two", "precision=INT8", expect=1).task("validate")
    assert 'Before it is quantised, the IR already differs from the onnx source: "second"' in task["reason"]
    assert all(row["passed"] for row in task["detail"]["comparisons"])
