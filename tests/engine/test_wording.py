"""A worker's failure is blamed on the right party."""

import subprocess

import numpy as np
import pytest

from tests import networks

pytestmark = pytest.mark.tier("rest")


@pytest.mark.parametrize(
    ("file", "old", "step"),
    [
        ("formats/ir/ovc.py", 'request["fp16"]', "convert"),
        ("targets/myriad/lowering/lower.py", 'options["names"]', "compile"),
        ("formats/references.py", 'signature = request["signature"]', "validate"),
        ("validate/scoring/score.py", 'request["kinds"]', "validate"),
    ],
)
def test_an_unexpected_exception_in_a_worker_is_irforges_bug(project, monkeypatch, file, old, step):
    networks.convnet(project / "m.onnx")
    project.with_own_irforge(monkeypatch).edit(f"own/irforge/converters/{file}", old, old.replace('["', '["no '))
    project.manifest('[models.m]\nonnx_model = "m.onnx"\nconverter = "ovc"\ntargets = ["MYRIAD"]')
    text = project.start(stderr=subprocess.STDOUT).communicate()[0]
    said = text.partition(f"failed  {step}:m")[2].split("\n")[1:3]
    assert said[0].strip().startswith("This is a bug in irforge (KeyError: 'no ") and "models.toml:" not in text
    assert "Traceback" in (project / said[1].split()[-1]).read_text()


def test_a_users_mistake_is_not_called_a_bug(project):
    networks.passthrough(project / "m.onnx", x=[1, 4], y=[1, 4])
    networks.convnet(project / "net.onnx")
    np.save(project / "data.npy", np.zeros((2, 3, 8, 8)))
    np.save(project / "nan.npy", [1, np.nan])
    np.save(project / "words.npy", ["cat", "dog"])
    frozen, checked = (
        'onnx_model = "m.onnx"\nmo_params.input',
        'onnx_model = "net.onnx"\nvalidate.data = "data.npy"\nvalidate.annotation',
    )
    cases = {
        "word": (f'{frozen} = "x,y->abc"', "y is frozen to is no number"),
        "count": (f'{frozen} = "x,y[1,4]->[1 2]"', "does not fit its shape, [1, 4]"),
        "nan": (f'{checked} = "nan.npy"', "nan.npy cannot be read"),
        "words": (f'{checked} = "words.npy"', "words.npy cannot be read"),
    }
    models = "".join(f"[models.{name}]\n{keys}\n" for name, (keys, _) in cases.items())
    run = project.manifest(f'[defaults]\nconverter = "ovc"\n{models}').run(expect=1)
    reasons = {task["model"]: task["reason"] for task in run.tasks if task["status"] == "failed"}
    assert [name for name, (_, words) in cases.items() if words not in reasons[name]] == [], reasons
