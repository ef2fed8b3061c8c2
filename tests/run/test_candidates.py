"""Candidates, their ranking, and the options of INT8."""

import json
import re

import numpy as np
import pytest

import irforge
from irforge.run.about import Trial
from irforge.run.results.choosing import choices
from irforge.run.results.entries import Entry
from tests import networks

DIGITS = """
[models.digits]
onnx_model = "models/digits.onnx"
converter = "ovc"
mo_params = { mean_values = [127.5], scale_values = [127.5] }
validate.data = "models/digits-images.npy"
validate.annotation = "models/digits-classes.npy"
validate.metrics = [{ type = "accuracy", min = 0.95 }]
"""


def quantisers(xml):
    return xml.read_text().count('type="FakeQuantize"')


def test_the_smallest_that_passes_wins_and_a_loser_fails_nothing(project):
    project.with_examples().manifest(f"""{DIGITS}
objective = "smallest"
candidates.full = {{ precisions = ["FP32"] }}
candidates.blind = {{ mo_params.scale_values = [9999] }}
candidates.half = {{}}
candidates.absent = {{ onnx_model = "gone.onnx" }}
candidates.int8 = {{ precisions = ["INT8"] }}
candidates.mixed = {{ precisions = ["INT8"], quantize.preset = "mixed" }}
candidates.spared = {{ precisions = ["INT8"], quantize.ignored_scope.types = ["Convolution"] }}
candidates.typo = {{ precisions = ["INT8"], quantize.ignored_scope.types = ["Convolutoin"] }}
""")
    run = project.run()
    (choice,) = json.loads((project / "cache/reports/last-run.json").read_text())["choices"]
    passed = [row for row in choice["ranking"] if row["verdict"] == "passed"]
    assert choice["winner"] == min(passed, key=lambda row: row["size"]) and choice["winner"]["model"] == "digits@half"
    assert {row["model"] for row in choice["ranking"] if row not in passed} == {
        f"digits@{name}" for name in ("blind", "absent", "typo")
    }
    assert {task["metrics"]["samples"] for task in run.tasks if task.get("metrics")} == {240}
    assert 'Did you mean "Convolution"?' in run.task("convert", "digits@typo")["reason"]
    for text in (
        run.stdout,
        *((project / "cache/reports" / name).read_text() for name in ("summary.md", "index.html")),
    ):
        assert "half FP16 wins, by size" in text and re.search(r"accuracy@top1 0\.9\d+.*kB.*ms", text)
    assert 'failures="0"' in (project / "cache/reports/junit.xml").read_text().partition("<testsuite ")[0]

    plain, mixed, spared = (project.ir(f"digits@{name}", "INT8") for name in ("int8", "mixed", "spared"))
    assert quantisers(spared) < quantisers(plain)
    assert mixed.with_suffix(".bin").read_bytes() != plain.with_suffix(".bin").read_bytes()
    assert project.stale() == {}
    result = irforge.build(project / "models.toml")
    assert result.ir() == result.ir("digits") == project.ir("digits@half") and result.ir("digits@int8") == plain
    assert result.blob("digits").name == "digits@half.blob"

    project.edit("models.toml", "min = 0.95", "min = 0.999")
    assert "no candidate passes" in project.run(expect=1).stdout


def test_accuracy_aware_int8_takes_back_the_layer_that_loses_the_accuracy(project):
    """Two channels dwarf the others and cancel out, so quantising the tensor that has them leaves nothing."""
    random, node = np.random.default_rng(0), networks.node
    first, second = random.normal(0, 1, (8, 16)), random.normal(0, 1, (16, 4))
    first[:, :2], second[:2] = 3000, 0
    nodes = [node("MatMul", ["x", "a"], ["wide"]), node("Relu", ["wide"], ["r"]), node("MatMul", ["r", "b"], ["y"])]
    networks.save(project / "m.onnx", nodes, {"x": [1, 8]}, ["y"], {"a": first, "b": second})
    np.save(project / "x.npy", data := random.normal(0, 1, (400, 8)).astype(np.float32))
    np.save(project / "y.npy", (np.maximum(data @ first, 0) @ second).argmax(axis=1))
    run = project.manifest("""
        [models.plain]
        onnx_model = "m.onnx"
        converter = "ovc"
        precisions = ["INT8"]
        validate = { data = "x.npy", annotation = "y.npy", metrics = [{ type = "accuracy", max_drop = 0.05 }] }
        [models.aware]
        extends = "plain"
        quantize.max_drop = 0.02
    """).run(expect=1)
    assert run.having("failed") == {"validate:plain:CPU"}
    assert run.task("validate", "plain")["metrics"]["accuracy@top1"] < 0.7
    assert "back in floating point" in run.task("convert", "aware")["notes"][1]


@pytest.mark.tier("quick")
@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ("candidates.a = {}", "say how to choose"),
        ('objective = "smallest"\ncandidates.a.validate.samples = 3', "all candidates share this"),
    ],
)
def test_candidates_that_could_not_be_ranked_are_refused(project, keys, said):
    assert said in project.manifest(DIGITS + keys).run(expect=3).text


@pytest.mark.tier("quick")
def test_the_fastest_wins_only_by_more_than_the_noise():
    def winner(*rivals):
        shared = {"model": "m", "precision": "FP16", "target": "CPU", "objective": "fastest", "evidence": "device"}
        entries = [
            Entry(
                name=name,
                verdict=verdict,
                size=size,
                latency_ms=ms,
                trial=Trial("", spread_ms=(ms - 1, ms + 1)),
                **shared,
            )
            for name, verdict, size, ms in rivals
        ]
        return choices(entries)[0].winner.name

    assert winner(("small", "passed", 1, 9), ("quick", "passed", 2, 5), ("wrong", "failed", 1, 2)) == "quick"
    assert winner(("small", "passed", 1, 6), ("quick", "passed", 2, 5)) == "small"
