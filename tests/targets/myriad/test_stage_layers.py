"""The source's layer names reach `irforge inspect` through the sidecar."""

import json
import shutil

import numpy as np
import pytest

import irforge
from tests import networks
from tests.networks import node
from tests.project import Project

pytestmark = pytest.mark.xdist_group("stage layers")
ODD = 'a "b" <i>|é'


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("built"))
    nodes = [
        node("Conv", ["x", "w", "b"], ["c"], name="stem/Conv"),
        node("Softsign", ["c"], ["s"], name=ODD),
        node("Softmax", ["s"], ["y"], name="last", axis=1),
    ]
    weights = {"w": np.full((8, 4, 3, 3), 0.1), "b": np.arange(8.0)}
    networks.save(project / "m.onnx", nodes, {"x": [1, 4, 8, 8]}, ["y"], weights)
    target = '{ name = "MYRIAD", shaves = 6, superblob = true, nn_archive = true }'
    project.manifest(f'[models."m.v2"]\nonnx_model = "m.onnx"\ntargets = [{target}]').run("compile")
    return project


@pytest.fixture
def folder(built, tmp_path):
    return shutil.copytree(built / "cache/blobs/m.v2/FP16/MYRIAD", tmp_path / "blobs")


def layers(path, **options):
    return [stage["layer"] for stage in irforge.Blob(path, **options).inspect()["stages"]]


def test_each_stage_has_its_layer_in_every_file_that_holds_the_blob(folder):
    stages = irforge.Blob(folder / "m.v2.blob").inspect()["stages"]
    assert {stage["layer"] for stage in stages if stage["unit"] == "accelerator"} == {"stem/Conv"}
    assert sum(stage["layer"] == ODD for stage in stages) > 1  # Lowering spells it out.
    assert layers(folder / "m.v2.blob") == json.loads((folder / "m.v2.json").read_text())["stage_layers"]
    assert layers(folder / "m.v2.blob") == layers(folder / "m.v2.superblob", shaves=6)
    assert layers(folder / "m.v2.blob") == layers(folder / "m.v2.tar.xz", shaves=6)


def test_another_blob_takes_no_names_from_the_sidecar(folder):
    assert set(layers(folder / "m.v2.superblob", shaves=7)) == {None}
    (folder / "m.v2.blob").write_bytes((folder / "m.v2.blob").read_bytes() + bytes(64))
    assert set(layers(folder / "m.v2.blob")) == {None}


@pytest.mark.parametrize("change", [{"stage_layers": None}, {"stage_layers": ["one"]}, {"blob": "a plug-in's"}])
def test_a_sidecar_without_usable_names_gives_none(folder, change):
    sidecar = json.loads((folder / "m.v2.json").read_text()) | change
    (folder / "m.v2.json").write_text(json.dumps({key: value for key, value in sidecar.items() if value}))
    assert set(layers(folder / "m.v2.blob")) == {None}


def test_a_stage_that_the_compiler_adds_goes_by_the_layer_that_reads_it(project):
    """It subtracts by a negation and a sum."""
    nodes = [
        node("Sub", ["a", "b"], ["d"], name="gap"),
        node("Tanh", ["d"], ["Tanh_1"]),
        node("Exp", ["Tanh_1"], ["y"]),
    ]
    networks.save(project / "m.onnx", nodes, {"a": [1, 8], "b": [1, 8]}, ["Tanh_1", "y"])
    project.manifest('[models.m]\nonnx_model = "m.onnx"\ntargets = ["MYRIAD"]').run("compile")
    named = {stage["kind"]: stage["layer"] for stage in irforge.Blob(project.blob("m")).inspect()["stages"]}
    assert (named["Power"], named["Sum"], named["Tanh"]) == ("gap", "gap", "Tanh_1")


def test_a_name_with_a_line_break(project):
    nodes = [networks.node("Exp", ["x"], ["a"], "one\ntwo"), networks.node("Tanh", ["a"], ["y"])]
    networks.save(project / "m.onnx", nodes, {"x": [1, 4]}, ["y"])
    project.manifest('[models.m]\nonnx_model = "m.onnx"\ntargets = ["MYRIAD"]').run()
    assert len(project.sidecar("m")["stage_layers"]) == project.sidecar("m")["blob"]["stages"] == 2
