"""A manifest that names a layer which lowering cannot find is told the nearest name."""

import pytest

from tests import networks


@pytest.mark.parametrize(
    ("setting", "words"), [('precise = ["produkt"]', "with weights"), ("rescale = { produkt = 4 }", "to rescale")]
)
def test_an_unknown_layer_is_named(project, setting, words):
    nodes = [networks.node("MatMul", ["x", "w"], ["product"]), networks.node("Tanh", ["product"], ["y"])]
    networks.save(project / "m.onnx", nodes, {"x": [1, 2]}, ["y"], {"w": [[1.0, 2.0], [3.0, 4.0]]})
    run = project.manifest(f'[models.m]\nonnx_model = "m.onnx"\ntargets = ["MYRIAD"]\n{setting}\n').run(
        "compile", expect=None
    )
    assert f'no layer "produkt" {words}. Did you mean "product"?' in run.task("compile", "m")["reason"]
