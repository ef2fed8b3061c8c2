"""Workers return typed failures, and the host has words for each."""

import subprocess
import typing

import numpy as np
import pytest

from irforge.base import contracts
from irforge.base.errors import InternalError
from irforge.rules.wording import failures, notes
from tests import networks

ABSTRACT = (contracts.Failure, contracts.Note, contracts.BadSample)
FACTS = [kind for kind in contracts.Fact.KINDS.values() if kind not in ABSTRACT]


def examples(annotation):
    origin, inside = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is typing.Literal:
        return list(inside)
    if origin is list:
        return [examples(inside[0])[:1] * 3]
    if origin is dict:
        return [dict.fromkeys(("input", "output", "constants", "bss"), examples(inside[1])[0])]
    if typing.is_typeddict(annotation):
        hints = typing.get_type_hints(annotation)
        return [{key: examples(hints[key])[0] for key in annotation.__required_keys__}]
    if inside:
        return [value for member in inside for value in examples(member)]
    return {str: ["in/x"], int: [2], float: [2.5], bool: [False, True], type(None): [None]}[annotation]


@pytest.mark.parametrize("kind", FACTS, ids=lambda kind: kind.__name__)
def test_every_fact_has_words(kind):
    choices = {
        name: examples(hint) for name, hint in typing.get_type_hints(kind).items() if name in kind.__match_args__
    }
    first = {name: values[0] for name, values in choices.items()}
    for fields in [first, *(first | {name: value} for name, values in choices.items() for value in values[1:])]:
        told = kind(**fields).told()
        if issubclass(kind, contracts.Note):
            assert len(notes.note(told)) > 10
        else:
            error = failures.error(contracts.Failure.heard(told), {"x": "mine.onnx"})
            assert isinstance(error, InternalError) == (kind is contracts.Bug)
            assert kind is contracts.Bug or "in/x" not in str(error)


@pytest.mark.parametrize(
    ("file", "old", "step"),
    [
        ("convert/ovc.py", 'options["fp16"]', "convert"),
        ("lowering/lower.py", 'options["names"]', "compile"),
        ("references/base.py", 'signature = options["signature"]', "validate"),
        ("scoring/score.py", 'options["kinds"]', "validate"),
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
