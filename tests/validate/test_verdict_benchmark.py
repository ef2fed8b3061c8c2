"""The benchmark of verdicts plants what it says, and knows a changed prediction when it sees one."""

import sys
from pathlib import Path

import numpy as np
import pytest

from benchmarks.verdicts import builds, faults, outputs, predictions
from tests import networks

pytestmark = pytest.mark.tier("rest")


def test_faults_are_planted_and_their_effect_is_measured(tmp_path):
    random = np.random.default_rng(0)
    kernel, bias = random.normal(size=(4, 3, 2, 2)), random.normal(size=4)
    nodes = [networks.node("Conv", ["x", "w", "b"], ["y"], "conv")]
    networks.save(tmp_path / "m.onnx", nodes, {"x": [1, 3, 2, 2]}, ["y"], {"w": kernel, "b": bias})
    np.save(tmp_path / "x.npy", samples := random.normal(size=(32, 3, 2, 2)).astype(np.float32))
    table = {"onnx_model": "data/m.onnx", "converter": "ovc", "targets": ["CPU"], "validate": {"data": "data/x.npy"}}
    irforge = Path(sys.executable).with_name("irforge")
    sound = builds.lay_out(tmp_path / "sound", {"m": table}, tmp_path)
    assert builds.build(irforge, sound)["m", "CPU"].outcome == "pass"

    irs = {kind: tmp_path / f"{kind}.xml" for kind in faults.KINDS}
    sites = {kind: faults.plant(sound.ir("m"), xml, kind, 0, spread=1) for kind, xml in irs.items()}
    assert faults.plant(sound.ir("m"), tmp_path / "none.xml", "flipped-kernel", 1, spread=1) is None
    jobs = [outputs.Job(xml, tmp_path / "x.npy", {}) for xml in (sound.ir("m"), *irs.values())]
    right, *wrong = map(outputs.load, outputs.compute(jobs, tmp_path / "outputs"))

    def scores(x):
        return np.einsum("nchw,ochw->no", x, kernel) + bias

    def scaled(kind, factor):
        return scores(samples) * np.where(np.arange(4) == int(sites[kind].split()[-1]), factor, 1)

    offsets = np.array(sites["wrong-mean"].removeprefix("by ").split(", "), float)
    expected = {
        "flipped-kernel": scores(samples[..., ::-1, ::-1]),
        "dropped-bias": scores(samples) - bias,
        "swapped-channels": scores(samples[:, ::-1]),
        "wrong-mean": scores(samples + offsets[:, None, None]),
        "inverted-output": scaled("inverted-output", -1),
        "zeroed-output": scaled("zeroed-output", 0),
        "lowered-output": scores(samples) - 5 * (np.arange(4) == int(sites["lowered-output"].split()[-1])),
        "negated-head": -scores(samples),
        "nan-weights": scores(samples) * np.nan,
    }
    rule = predictions.classes(predictions.softmax)
    for kind, found in zip(irs, wrong, strict=True):
        np.testing.assert_allclose(found["y"].reshape(32, 4), expected[kind], atol=0.02, err_msg=kind)
    assert "top classes" in predictions.change(rule, right, wrong[0])
    assert predictions.change(rule, right, {"y": right["y"] * 1.01}) is None

    project, planted = builds.lay_out(tmp_path / "faulty", {"m": table}, tmp_path), {"m": irs["wrong-mean"]}
    builds.inherit(project, sound, planted)
    assert builds.build(irforge, project)["m", "CPU"].outcome == "fail"
    builds.check_planted(project, planted)
