"""Each head of an archive, run through Luxonis's own parser, gives what the model means."""

import tomllib
from types import SimpleNamespace

import numpy as np
import pytest

import irforge
from irforge.targets.myriad.oak import cameras
from tests import luxonis, networks, yolos
from tests.project import Project
from tests.targets.myriad.test_oak import archive, built_file, config

pytestmark = [pytest.mark.tier("rest"), pytest.mark.xdist_group("archive heads")]
node = networks.node

# The three channels are the three classes' logits. No two are near each other, and none is near 0.
PIXELS = np.random.default_rng(0).permuted(np.tile([[[[20]], [[90]], [[230]]]], (1, 1, 8, 12)), axis=1).astype(np.uint8)
PIXELS[:, :, :3] = [[[[10]], [[100]], [[60]]]]
LOGITS = (PIXELS[0] - 128.0) / 32
MEANS = LOGITS.mean(axis=(1, 2))
FIRST = [node("Conv", ["x", "first"], ["l"])]
POOLED = [node("GlobalAveragePool", ["x"], ["p"]), node("Flatten", ["p"], ["l"])]
LAST = [node("Transpose", ["x"], ["t"], perm=[0, 3, 1, 2]), node("Conv", ["t", "same"], ["c"])]
FOREGROUND = np.where(LOGITS[0] > 0, 0, 255)
THREE = ["a", "b", "c"]
MASKS = {
    "label_map": ([node("ArgMax", ["x"], ["y"], axis=1)], THREE, LOGITS.argmax(0), THREE),
    "squeezed_map": ([node("ArgMax", ["x"], ["y"], axis=1, keepdims=0)], THREE, LOGITS.argmax(0), THREE),
    "logits": ([node("Conv", ["x", "same"], ["y"])], THREE, LOGITS.argmax(0), THREE),
    "channels_last": ([*LAST, node("Transpose", ["c"], ["y"], perm=[0, 2, 3, 1])], THREE, LOGITS.argmax(0), THREE),
    "sigmoid_mask": ([*FIRST, node("Sigmoid", ["l"], ["y"])], ["background", "person"], FOREGROUND, ["person"]),
    "logit_mask": ([*FIRST, node("Identity", ["l"], ["y"])], ["person"], FOREGROUND, ["person"]),
}
SOFTMAX = np.exp(MEANS) / np.exp(MEANS).sum()
CLASSIFIERS = {
    "softmax": ([*POOLED, node("Softmax", ["l"], ["y"])], THREE, SOFTMAX),
    "plain": ([*POOLED, node("Identity", ["l"], ["y"])], THREE, SOFTMAX),
    "sigmoids": ([*POOLED, node("Sigmoid", ["l"], ["y"])], THREE, 1 / (1 + np.exp(-MEANS))),
}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("heads"))
    project.manifest('[defaults]\nconverter = "ovc"\nmo_params = { mean_values = [128], scale_values = [32] }')
    weights = {"first": np.eye(3)[:1, :, None, None], "same": np.eye(3)[:, :, None, None]}
    for name, (nodes, labels, *_) in (MASKS | CLASSIFIERS).items():
        shape = [1, 8, 12, 3] if name == "channels_last" else [1, 3, 8, 12]
        used = {key: value for key, value in weights.items() if any(key in step.input for step in nodes)}
        networks.save(project / f"{name}.onnx", nodes, {"x": shape}, ["y"], used)
        project.write(f"{name}.txt", "\n".join(labels))
        adapter = "segmentation" if name in MASKS else "classification"
        keys = f'onnx_model = "{name}.onnx"\nadapter = "{adapter}"\nlabels = "{name}.txt"'
        project.append("models.toml", f"[models.{name}]\n{keys}")
    project.run("compile", "target=OAK")
    pairs = []
    for name in MASKS | CLASSIFIERS:
        path = built_file(project, name, ".tar.xz")
        np.savez(project / f"{name}.npz", **irforge.Blob(path).run({"x": PIXELS}))
        pairs += [path, project / f"{name}.npz"]
    luxonis.ask("opened", *pairs[::2])
    return project, dict(zip(MASKS | CLASSIFIERS, luxonis.ask("parsed", *pairs), strict=True))


@pytest.mark.parametrize("name", MASKS)
def test_depthai_paints_the_models_mask(built, name):
    wanted, labels = MASKS[name][2:]
    assert len(np.unique(wanted)) > 1
    assert built[1][name] == {"mask": wanted.tolist(), "labels": labels}


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_depthai_gives_each_class_its_score(built, name):
    found = dict(zip(built[1][name]["labels"], built[1][name]["values"], strict=True))
    assert [found[label] for label in THREE] == pytest.approx(CLASSIFIERS[name][2], abs=0.005)


def test_a_blob_without_its_model_gets_the_same_head_and_a_mask_that_would_be_misread_is_refused(built, project):
    for name in ("sigmoid_mask", "softmax", "sigmoids"):
        adapter = "segmentation" if name in MASKS else "classification"
        keys = f'model = "{built_file(built[0], name, ".blob")}"\nadapter = "{adapter}"'
        project.append("models.toml", f'[models.{name}]\n{keys}\nlabels = "{built[0] / name}.txt"')
    keys = f'model = "{built_file(built[0], "logits", ".blob")}"\nadapter = {{ type = "segmentation", layout = "HWC" }}'
    project.append("models.toml", f"[models.turned]\n{keys}")
    run = project.run("compile", "target=OAK", expect=1)
    assert run.having("failed") == {"compile:turned:OAK"} and "DepthAI would misread the mask y" in run.text
    for name in ("sigmoid_mask", "softmax", "sigmoids"):
        assert config(project, name)["heads"] == config(built[0], name)["heads"]


def test_the_channel_order_of_an_archive_is_modelconverters(project):
    model = networks.convnet(project / "m.onnx").read_bytes()
    cases = {
        "silent": ({}, True),
        "unreversed": ({"preprocessing": {"reverse_channels": False}}, False),
        "typed": ({"preprocessing": {"reverse_channels": True, "dai_type": "BGR888p"}}, False),
        "raw": ({"input_type": "raw"}, False),
        "grey": ({"shape": [1, 1, 8, 8], "layout": "NCHW"}, False),
    }
    for name, (stated, _) in cases.items():
        archive(project / f"{name}.tar.xz", {"m.onnx": model}, inputs=[{"name": "image", **stated}])
    project.run("add", *(f"{name}.tar.xz" for name in cases))
    models = tomllib.loads((project / "models.toml").read_text())["models"]
    assert {name: "mo_flags" in models[name] for name in cases} == {name: rgb for name, (_, rgb) in cases.items()}
    project.manifest('[models.m]\nmodel = "silent.tar.xz"\nconverter = "ovc"').run("compile", "target=OAK")
    assert config(project, "m")["inputs"][0]["preprocessing"]["dai_type"] == "RGB888p"


def test_every_head_of_a_source_is_carried_over(project):
    networks.passthrough(project / "m.onnx", a=[1, 2], b=[1, 3])
    heads = [{"parser": "RegressionParser", "metadata": {}, "outputs": [name]} for name in ("a_out", "b_out")]
    archive(project / "m.tar.xz", {"m.onnx": (project / "m.onnx").read_bytes()}, heads=heads)
    project.manifest('[models.m]\nmodel = "m.tar.xz"\nconverter = "ovc"').run("compile", "target=OAK")
    assert [head["outputs"] for head in config(project, "m")["heads"]] == [["a_out"], ["b_out"]]


def test_points_that_depthai_would_mistake_for_cells_are_refused(project):
    yolos.save(project / "m.onnx", points=2)  # The coarsest scale has 2 x 3 cells.
    project.manifest('[models.m]\nonnx_model = "m.onnx"\nconverter = "ovc"\nmo_params.scale = 255')
    assert "Export the model at another size" in project.run("compile", "target=OAK", expect=1).text


@pytest.mark.tier("quick")
@pytest.mark.parametrize(("version", "fits"), [("2.30.0.0", False), ("3.4.0", False), ("3.12.0", True), ("4.0", False)])
def test_only_a_depthai_that_reads_the_whole_archive_is_used(monkeypatch, version, fits):
    monkeypatch.setattr("importlib.metadata.distributions", lambda name: [SimpleNamespace(version=version)])
    assert cameras._has_depthai(SimpleNamespace(interpreter=lambda name: None)) == fits
