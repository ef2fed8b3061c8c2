"""What is too large is refused at once, and memory that runs out is called that."""

import resource

import numpy as np
import pytest

from tests import networks
from tests.engine.test_failures import CAFFE, with_extension
from tests.networks import node

pytestmark = pytest.mark.tier("rest")

SMALL = 'onnx_model = "m.onnx"\n'
OPEN = 'onnx_model = "open.onnx"\n'
CASES = {
    "shape": (SMALL + 'mo_params.input_shape = "[1,3,100000,100000]"', "convert", "tensor_mb"),
    "cut": (CAFFE + 'mo_params.input = "data[1,1,100000,100000]"', "convert", "tensor_mb"),
    "batch": (SMALL + "batch = 100000000", "convert", "batch"),
    "declared": ('onnx_model = "declared.onnx"', "convert", "tensor_mb"),
    "inside": ('onnx_model = "inside.onnx"\nconverter = "ovc"', "convert", "tensor_mb"),
    "fixed": (
        OPEN + 'targets = ["MYRIAD"]\ninputs = [{ name = "image", shape = [1, 3, 99999, 99999] }]',
        "compile",
        "tensor_mb",
    ),
    "fed": (
        OPEN + 'inputs = [{ name = "image", shape = [1, 3, 900, 900] }]\nvalidate.samples = 100000',
        "validate",
        "seeded_mb",
    ),
    "samples": (SMALL + "validate.samples = 1000000000", "validate", "seeded_samples"),
    "disk": ('onnx_model = "photo.onnx"\nvalidate.samples = 100000', "validate", "seeded_mb"),
    "requests": (SMALL + "num_requests = 100000000", "validate", "num_requests"),
    "resize": (SMALL + 'validate.preprocessing = [{ type = "resize", size = 100000 }]', "validate", "tensor_mb"),
}


def capped():
    resource.setrlimit(resource.RLIMIT_AS, (4 << 30, 4 << 30))


def test_each_limit_is_named_under_a_cap_of_4_gb(project):
    for name, side in (("m", 8), ("photo", 224), ("declared", 100_000), ("open", None)):
        networks.convnet(project / f"{name}.onnx", shape=(1, 3, side, side))
    nodes = [node("Resize", ["x", "", "scales"], ["wide"], "widen"), node("GlobalMaxPool", ["wide"], ["y"])]
    networks.save(project / "inside.onnx", nodes, {"x": [1, 3, 8, 8]}, ["y"], {"scales": [1, 1, 2e4, 2e4]})
    project.with_examples().manifest("".join(f"[models.{name}]\n{case[0]}\n" for name, case in CASES.items()))
    run = project.run(expect=1, preexec_fn=capped)
    for name, (_, step, limit) in CASES.items():
        assert f"or raise {limit} in [build.limits].\nmodels.toml:" in run.task(step, name)["reason"], name
    assert '"widen", of shape [1, 3, 160000, 160000], would take 292,969 MB' in run.text


def test_a_limit_can_be_raised_and_what_then_does_not_fit_is_out_of_memory(project):
    networks.convnet(project / "m.onnx")
    nodes = [node("ConstantOfShape", ["size"], ["all"]), node("Cos", ["all"], ["c"]), node("Add", ["x", "c"], ["y"])]
    networks.save(project / "folded.onnx", nodes, {"x": [1]}, ["y"], {"size": np.array([200_000, 200_000])})
    project.manifest(f"""
        [build]
        limits = {{ tensor_mb = 1000000, batch = 100000000 }}
        targets = ["CPU", "MYRIAD"]
        [models.folded]
        onnx_model = "folded.onnx"
        [models.m]
        batch = 100000000
        {SMALL}
    """)
    run = project.run("compile", expect=1, preexec_fn=capped)
    assert run.having("failed") == {"convert:folded", "compile:m:CPU", "compile:m:MYRIAD"}
    assert all("ran out of memory" in task["reason"] for task in run.tasks if task["status"] == "failed")
    project.edit("models.toml", "batch = 100000000 }", "batch = 10 }")
    assert "the limit is 10." in project.run("convert", "model=m", expect=1).text


def test_what_is_within_the_limits_and_past_a_myriads_addresses_does_not_fit(project):
    networks.convnet(project / "m.onnx", shape=(1, 3, 9000, 9000))
    project.manifest(f'[models.m]\n{SMALL}converter = "ovc"')
    assert "does not fit the device's memory" in project.run("compile", "target=MYRIAD", expect=1).text


def test_a_killed_action_runs_again_alone_and_is_then_out_of_memory(project):
    """Each extension does what the kernel would. The first is killed only while the second runs.

    A worker writes only in its scratch folder, so each leaves a mark there and reads the other's.
    """
    shared = f"""
        import glob, os, signal, time
        signal.alarm(120)
        def marks(name): return glob.glob({str(project / "cache/store/tmp/*/*")!r} + "/" + name)
    """
    crowded = f"""{shared}
        assert open("/proc/self/oom_score_adj").read() == "1000\\n"
        open(f"crowded.{{os.getpid()}}", "w")
        while not os.path.exists({str(project.ir("other"))!r}):
            if marks("beside"): os.kill(os.getpid(), 9)
            time.sleep(0.02)
    """
    other = f"""{shared}
        while not (seen := marks("crowded.*")): time.sleep(0.02)
        open("beside", "w")
        while os.path.exists("/proc/" + seen[0].rpartition(".")[2]): time.sleep(0.02)
        time.sleep(1.5)
        os.unlink("beside")
    """
    models = with_extension(project, "crowded", crowded) + with_extension(project, "other", other)
    project.with_examples().manifest(models).run("convert", "jobs=2")
    project.manifest(with_extension(project, "greedy", "import os; os.kill(os.getpid(), 9)"))
    assert "mo.convert ran out of memory" in project.run("convert", expect=1).task("convert")["reason"]


def test_a_tools_colours_stay_out_of_messages(project):
    failing = with_extension(project, "raised", r"raise RuntimeError('\x1b[31;1mred\x1b[0m words')")
    dying = with_extension(project, "died", r"import os; os.write(2, b'\x1b[35mE: [global]\x1b[0m failed'); os.abort()")
    run = project.with_examples().manifest(failing + dying).run("convert", expect=1)
    assert "red words" in run.task("convert", "raised")["reason"]
    assert "E: [global] failed" in run.task("convert", "died")["reason"]
