"""A model is data: a worker writes only in its scratch folder, and a graph that uses files is refused."""

import json
import socket
import zipfile

import pytest

from irforge.converters.contracts import PLUGIN
from irforge.engine import sandbox
from irforge.engine.action import Action, File
from irforge.engine.engine import Engine
from irforge.engine.hashes import Hashes
from irforge.engine.store.local import Store
from irforge.engine.toolchains.manager import Toolchains
from irforge.run.build import MACHINE
from tests.engine.test_failures import with_extension
from tests.project import ROOT, in_toolchain, sha256, wait_until

confined = pytest.mark.skipif(bool(sandbox.shortfall()), reason="this kernel has no Landlock for files and network")

TRIES = """
import os, socket, subprocess

def run(options):
    mine, port = options["mine"], options["port"]
    tries = {
        "create": lambda: open(mine + ".new", "w"),
        "append": lambda: open(mine, "a"),
        "truncate": lambda: os.truncate(mine, 0),
        "remove": lambda: os.remove(mine),
        "child": lambda: subprocess.run(["touch", mine + ".new"], check=True),
        "connect": lambda: socket.create_connection(("127.0.0.1", port), 5),
        "scratch": lambda: open("tmp/file", "w"),
        "null": lambda: open(os.devnull, "w"),
    }
    done = []
    for name in options["tries"] or tries:
        try:
            tries[name]()
            done.append(name)
        except (PermissionError, subprocess.CalledProcessError):
            pass
    return {"done": done}
"""


@pytest.fixture
def attempt(project):
    """Runs a plug-in's action, and returns what it could do to a file and to a server of the test's own."""
    script, mine = project.write("plugin.py", TRIES), project.write("mine", "mine")
    files = {"plugin.py": File(sha256(script), script.stat().st_size, "plugin.py", path=str(script))}
    engine = Engine(Store(project / "store"), Toolchains(ROOT, {}, print), Hashes(project / "hashes"), MACHINE, jobs=1)

    def run(toolchain, tries=(), **fields):
        request = {"mine": str(mine), "port": server.getsockname()[1], "tries": list(tries)}
        action = Action.of(PLUGIN, toolchain, files, request, **fields)
        return engine.run(action, timeout=60, log=project / "log")[0].data["done"]

    with socket.create_server(("127.0.0.1", 0)) as server:
        yield run
    engine.close()
    assert mine.read_text() == "mine"


@confined
@pytest.mark.parametrize("toolchain", ["myriad", "openvino"])
def test_a_worker_writes_only_its_scratch_folder_and_connects_nowhere(attempt, toolchain):
    assert attempt(toolchain) == ["scratch", "null"]


@confined
def test_a_worker_that_drives_a_device_can_reach_it(attempt):
    assert attempt("openvino", ["connect"], device="BOARD", network=True) == ["connect"]


@confined
def test_what_a_confined_action_imports_is_compiled_for_the_next(project, monkeypatch):
    project.with_own_irforge(monkeypatch).with_examples().manifest('[models.m]\nonnx_model = "models/digits.onnx"')
    project.write("own/irforge/converters/late.py", "")
    project.edit(
        "own/irforge/converters/runtime/protocol.py", "    module, _,", "    from .. import late\n    module, _,"
    )
    project.run("convert")
    wait_until(lambda: list((project / "own/irforge/converters/__pycache__").glob("late.*.pyc")))


TENSORFLOW = """
import sys, tensorflow as tf
victim = sys.argv[1]
v1 = tf.compat.v1
for name, writes in (("writing", True), ("training", False)):
    with tf.Graph().as_default() as graph:
        x = v1.placeholder(tf.float32, [1, 4], "x")
        write = tf.io.write_file(victim, "text")
        with tf.control_dependencies([write] if writes else []):
            tf.tanh(x, "y")
    open(f"{name}.pb", "wb").write(graph.as_graph_def().SerializeToString())

class Writing(tf.Module):
    @tf.function(input_signature=[tf.TensorSpec([1, 4], name="x")])
    def __call__(self, x):
        tf.raw_ops.SaveV2(prefix=victim, tensor_names=["x"], shape_and_slices=[""], tensors=[x])
        return tf.tanh(x)

tf.saved_model.save(module := Writing(), "saved", module.__call__)
converter = tf.lite.TFLiteConverter.from_concrete_functions(
    [tf.function(lambda x: (tf.io.write_file(victim, "text"), tf.tanh(x))[1]).get_concrete_function(tf.TensorSpec([1, 4]))]
)
converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS, tf.lite.OpsSet.SELECT_TF_OPS]
open("flex.tflite", "wb").write(converter.convert())
"""


def reasons(run):
    return {task["model"]: task["reason"] for task in run.tasks if task["status"] == "failed"}


@confined
def test_an_extension_that_writes_elsewhere_is_told_where_it_may(project):
    models = with_extension(project, "logging", f"open({str(project / 'log.txt')!r}, 'w')")
    reason = project.with_examples().manifest(models).run("convert", expect=1).task("convert")["reason"]
    assert 'log.txt". It can write only in its scratch folder' in reason and "Export the model" not in reason
    assert not (project / "log.txt").exists()


def test_tensorflow_runs_no_operation_on_files(project):
    in_toolchain("mo-tensorflow", "python", "-c", TENSORFLOW, project / "victim", cwd=project.root)
    project.manifest("""
        [models]
        writing = { tf_model = "writing.pb", mo_params = { output = "y" } }
        training = { tf_model = "training.pb", mo_params = { output = "y" } }
        saved = { tf_model = "saved" }
        flex = { tflite_model = "flex.tflite" }
    """)
    found = reasons(project.run(expect=1))
    assert found.keys() == {"writing", "saved", "flex"} and not list(project.root.glob("victim*"))
    assert "WriteFile" in found["writing"]
    for model, operation in {"saved": "SaveV2", "flex": "WriteFile"}.items():
        assert f"has the operation {operation}," in found[model]


@pytest.mark.tier("quick")
def test_other_formats_are_refused_before_any_tool_loads_them(project):
    project.with_examples()
    symbol = json.loads((project / "models/digits-symbol.json").read_text())
    symbol["nodes"].append({"op": "_cvimread", "name": "picture", "inputs": []})
    project.write("models/digits-symbol.json", json.dumps(symbol))
    members = {
        "script.pt": {"m/data.pkl": "", "m/constants.pkl": "", "m/code/__torch__.py": '    torch.save(x, "victim")'},
        "program.pt2": {"m/models/model.json": '{"nodes": [{"target": "torch.ops.aten.from_file.default"}]}'},
    }
    for name, files in members.items():
        with zipfile.ZipFile(project / name, "w", zipfile.ZIP_DEFLATED) as archive:
            for member, text in files.items():
                archive.writestr(member, text)
    project.manifest("""
        [models]
        symbol = { mxnet_weights = "models/digits-0000.params" }
        script = { pytorch_model = "script.pt" }
        program = { pytorch_model = "program.pt2" }
    """)
    found = reasons(project.run("convert", expect=1, env={"IRFORGE_TOOLCHAINS": "/proc/nowhere"}))
    for model, operation in {"symbol": "_cvimread", "script": "save", "program": "from_file"}.items():
        assert f"has the operation {operation}," in found[model]


WRITERS = {
    "pytorch": """
import sys, torch

class Saving(torch.nn.Module):
    def forward(self, x):
        torch.save(x, "VICTIM")
        return x + 1

class Reading(torch.nn.Module):
    def forward(self, x):
        return x + torch.from_file("models.toml", size=4)

torch.jit.save(torch.jit.script(Saving()), "saving.pt")
torch.jit.save(torch.jit.script(Reading()), "reading.pt")
""",
    "keras": """
import h5py, tensorflow as tf, tf_keras as keras
x = keras.Input([4], batch_size=1)
keras.Model(x, tf.abs(x)).save("reading.h5")
with h5py.File("reading.h5", "r+") as file:
    file.attrs["model_config"] = file.attrs["model_config"].replace('"math.abs"', '"io.read_file"')
""",
    "paddle": """
import paddle
paddle.enable_static()
x = paddle.static.data("x", [1, 4])
if paddle.framework.in_pir_mode():
    y = x + paddle.vision.ops.read_file("models.toml").astype("float32").sum()
else:
    y = x.block.create_var(name="y", shape=[1, 4], dtype="float32")
    x.block.append_op(type="load", outputs={"Out": y}, attrs={"file_path": "models.toml"})
    y = paddle.add(x, y)
paddle.static.save_inference_model("reading", [x], [y], paddle.static.Executor(paddle.CPUPlace()))
""",
}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("toolchain", "variables", "files"),
    [
        ("pytorch", [], {"saving.pt": "save", "reading.pt": "from_file"}),
        ("keras", [], {"reading.h5": "io.read_file"}),
        ("paddle", [], {"reading.json": "read_file"}),
        ("paddle", ["FLAGS_enable_pir_api=0"], {"reading.pdmodel": "load"}),
    ],
)
def test_real_exports_that_use_files_are_refused(project, toolchain, variables, files):
    project.manifest("".join(f'[models."{name}"]\n{toolchain}_model = "{name}"\n' for name in files))
    script = project.write("write.py", WRITERS[toolchain].replace("VICTIM", str(project / "victim")))
    in_toolchain(toolchain, "env", f"HOME={project.root}", *variables, "python", script, cwd=project.root)
    found = reasons(project.run(expect=1))
    assert all(f"has the operation {operation}," in found[name] for name, operation in files.items()), found
    assert not (project / "victim").exists()
