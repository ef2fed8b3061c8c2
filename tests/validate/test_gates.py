"""Thresholds, evidence and quantisation."""

import pytest

from tests.project import ROOT

pytestmark = pytest.mark.tier("rest")

NO_TOOLCHAINS = {"IRFORGE_TOOLCHAINS": "/proc/nowhere"}


@pytest.fixture
def digits(project):
    project.with_examples().manifest((ROOT / "irforge/starter/models.toml").read_text())
    return project


def test_thresholds_apply_without_measuring_again(digits):
    digits.run("target=CPU")

    def verdict(old, new, expect):
        digits.edit("models.toml", old, new)
        return digits.run("target=CPU", expect=expect, env=NO_TOOLCHAINS).task("validate")

    assert "below its min of 0.999" in verdict("min = 0.95", "min = 0.999", 1)["reason"]
    assert "past its max_drop" in verdict("min = 0.999, max_drop = 0.005", "max_drop = -0.1", 1)["reason"]
    failed = verdict("max_drop = -0.1 }]", "min = 0.9 }]\ntolerance = { atol = 1e-9 }", 1)
    assert "where 1e-09 is allowed" in failed["reason"] and failed["metrics"]["accuracy@top1"] > 0.95
    assert verdict("atol = 1e-9", "atol = 1e-9, rtol = 0.2", 0)["status"] == "restored"


def test_device_evidence_makes_an_unplugged_stick_a_failure(digits):
    digits.edit("models.toml", "shaves = 6", 'evidence = "device"')
    run = digits.run(expect=1)
    assert run.having("failed") == {"validate:digits:MYRIAD"}
    assert run.task("validate", target="MYRIAD")["evidence"] == "none"
    digits.edit("models.toml", 'evidence = "device"', "")
    assert "is not attached" in digits.run("target=MYRIAD.9.9-ma2480", expect=1).task("validate")["reason"]


def test_attaching_a_stick_validates_again_and_never_falls_back(digits, monkeypatch):
    import irforge

    assert irforge.build(digits / "models.toml", target="MYRIAD").tasks[-1].evidence == "proxy"
    digits.write("usb/1-2/idVendor", "03e7\n")
    monkeypatch.setattr("irforge.targets.myriad.usb.USB_DEVICES", digits / "usb")
    task = irforge.build(digits / "models.toml", target="MYRIAD", check=False).tasks[-1]
    assert task.status == "failed" and "MYRIAD.1.2 is attached, but the plugin cannot open it" in task.reason


@pytest.mark.tier("quick")
def test_a_stick_serves_one_task_at_a_time(tmp_path):
    import time
    from concurrent.futures import ThreadPoolExecutor

    from irforge.engine.slots import claim_device

    busy = []

    def use(_):
        with claim_device(tmp_path, ["MYRIAD.1", "MYRIAD.2"]) as unit:
            assert unit not in busy
            busy.append(unit)
            time.sleep(0.02)
            busy.remove(unit)
            return unit

    with ThreadPoolExecutor(6) as pool:
        assert set(pool.map(use, range(12))) == {"MYRIAD.1", "MYRIAD.2"}


def test_int8_that_fails_on_seeded_inputs_asks_for_data(digits):
    digits.manifest("""
        [models.digits]
        onnx_model = "models/digits.onnx"
        precisions = ["INT8"]
        calibration = { data = "models/digits-images.npy" }
    """)
    reason = digits.run(expect=1).task("validate")["reason"]
    assert "The inputs were seeded" in reason and "Give validate.data" in reason and "Calibrate on" not in reason


def test_int8_calibrates_on_data_that_the_gate_leaves_out(digits):
    digits.edit("models.toml", 'adapter = "', 'precisions = ["INT8"]\nadapter = "')
    digits.edit("models.toml", "max_drop = 0.005", "max_drop = 0.02")
    run = digits.run("target=CPU")
    assert "FakeQuantize" in (digits / "cache/ir/digits/INT8/digits.xml").read_text()
    assert "60 inferences" in run.task("convert")["notes"][0]
    assert run.task("validate", target="CPU")["metrics"]["samples"] == 240
    digits.edit("models.toml", "max_drop = 0.02", "max_drop = -0.02")
    assert digits.run("target=CPU", expect=1, env=NO_TOOLCHAINS).having("failed") == {"validate:digits:CPU"}
