"""A model that fails, crashes or hangs fails alone, and no process outlives its build."""

import contextlib
import os
import signal
from pathlib import Path

import numpy as np
import pytest

from tests import networks
from tests.project import heed_interrupts, wait_until

CAFFE = 'caffe_model = "models/digits.prototxt"\ncaffe_weights = "models/digits.caffemodel"\n'


def with_extension(project, name, code):
    """A model whose Model Optimizer extension runs this code."""
    project.write(f"{name}/ops/misbehave.py", code)
    return f'[models.{name}]\n{CAFFE}mo_params.extensions = "{name}"\n'


def descendants(pid):
    children = []
    for path in Path(f"/proc/{pid}/task").glob("*/children"):
        with contextlib.suppress(OSError):
            children += path.read_text().split()
    return [int(child) for child in children] + [pid for child in children for pid in descendants(child)]


def alive(pid):
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    return False


def test_failure_crash_and_time_out_each_cost_one_model(project):
    project.with_examples().write("page.onnx", "<!DOCTYPE html><html>404</html>")
    project.manifest(
        with_extension(project, "crash", "import os; os.abort()")
        + with_extension(project, "hang", "import time; time.sleep(600)")
        + f'timeout = 2\n[models.page]\nonnx_model = "page.onnx"\n[models.good]\n{CAFFE}'
    )
    for _ in range(2):  # None of them is cached.
        run = project.run("compile", expect=1)
        assert run.having("failed") == {"convert:crash", "convert:hang", "convert:page"}
        assert run.having("skipped") == {f"compile:{name}:CPU" for name in ("crash", "hang", "page")}
    for model, words in (("crash", "SIGABRT"), ("hang", "time-out of 2 s"), ("page", "HTML error page")):
        assert words in run.task("convert", model)["reason"]
    assert (project / run.task("convert", "crash")["log"]).exists()
    assert {name.split("/")[2] for name in project.outputs()} == {"good"}


def test_a_failure_removes_its_outputs_and_those_downstream(project):
    source = networks.convnet(project / "a.onnx")
    project.manifest('[models.a]\nonnx_model = "a.onnx"\ntargets = ["CPU", "MYRIAD"]').run("compile")
    whole = source.read_bytes()
    source.write_bytes(whole[: len(whole) // 2])
    assert "half a download" in project.run("convert", expect=1).task("convert")["reason"]
    assert project.outputs() == {}
    source.write_bytes(whole)
    assert project.run("compile").statuses == {"restored"}


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_no_worker_outlives_its_build(project, how):
    code = "import subprocess; open('started', 'w'); subprocess.run(['sleep', '600'])"
    project.with_examples().manifest(with_extension(project, "hang", code))
    process = project.start("convert", preexec_fn=heed_interrupts)
    wait_until(lambda: list(project.root.glob("cache/store/tmp/*/*/started")))
    workers = wait_until(lambda: len(found := descendants(process.pid)) >= 5 and found)
    os.kill(process.pid, how)
    output = "".join(process.communicate(timeout=30))
    wait_until(lambda: not any(map(alive, workers)), 10)
    if how == signal.SIGINT:
        assert process.returncode == 130 and "Interrupted" in output and "Traceback" not in output


def test_actions_run_side_by_side(project):
    """Each waits for the other to have started."""
    meet = """
        import glob, time
        open("{0}", "w")
        while not glob.glob("../*/{1}"):  # In the other's scratch folder, which goes when it ends.
            time.sleep(0.05)
        open("{0}-saw", "w")
        while glob.glob("../*/{1}") and not glob.glob("../*/{1}-saw"):
            time.sleep(0.05)
    """
    names = ["left", "right"]
    models = with_extension(project, "a", meet.format(*names)) + with_extension(project, "b", meet.format(*names[::-1]))
    run = project.with_examples().manifest(f"[defaults]\ntimeout = 60\n{models}").run("convert", "jobs=2")
    assert run.having("built") == {"convert:a", "convert:b"}


@pytest.mark.tier("quick")
def test_a_toolchain_that_cannot_exist_says_so(project, monkeypatch):
    import irforge

    monkeypatch.setattr("platform.machine", lambda: "aarch64")
    with pytest.raises(irforge.BuildFailed, match=r"mo toolchain cannot be installed here.*aarch64"):
        irforge.build_model(onnx_model=networks.convnet(project / "a.onnx"), directory=project.root)


def test_a_dangling_link_among_the_data_is_named(project):
    networks.convnet(project / "a.onnx")
    project.write("data/notes.txt", "").with_name("1.npy").symlink_to("gone.npy")
    project.manifest('[models.a]\nonnx_model = "a.onnx"\nvalidate.data = "data"')
    assert "data/1.npy is a link to nothing" in project.run(expect=1).task("validate")["reason"]


def test_a_name_that_the_locale_cannot_spell_fails_its_task(project):
    networks.convnet(project / "a.onnx")
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    run = project.manifest('[models."mödel"]\nonnx_model = "a.onnx"').run("convert", env=ascii_only, expect=1)
    assert "'ascii' codec" in run.task("convert")["reason"] and run.statuses == {"failed"}


def test_a_scatter_that_cannot_be_lowered_does_not_lose_its_reduction(project):
    nodes = [networks.node("ScatterElements", ["x", "places", "updates"], ["y"], axis=2, reduction="add")]
    inputs = {"x": [40, 21, 13], "places": ([20, 21, 2], np.int64), "updates": [20, 21, 2]}
    networks.save(project / "m.onnx", nodes, inputs, ["y"], opset=18)
    project.manifest('[models.m]\nonnx_model = "m.onnx"\nconverter = "ovc"\ntargets = ["MYRIAD"]')
    assert "ScatterElementsUpdate of this size" in project.run("compile", expect=1).task("compile")["reason"]
