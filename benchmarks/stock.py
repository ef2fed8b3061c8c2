"""The other side: Intel's tools and DVC as their makers ship them, a process for each model."""

import subprocess
import sys
import tomllib
from collections.abc import Callable
from pathlib import Path

import uv

from benchmarks.harness import call, environment
from irforge.engine.toolchains import table

_MO_2021 = ["openvino==2021.4.2", "numpy==1.19.5", "networkx==2.5.1", "defusedxml", "protobuf==3.19.6", "onnx==1.10.2"]
_MO_2021 += ["tensorflow-cpu==2.5.3", "mxnet==1.8.0.post0", "requests"]
_COMPILE = """
import glob, signal, sys
from openvino.inference_engine import IECore
signal.alarm(120)  # It stalls on some models.
folder, shaves = sys.argv[1:]
core = IECore()
core.set_config({"CACHE_DIR": folder + "/blob" + shaves}, "")
network = core.read_network(folder + "/model.xml")
for info in network.input_info.values():
    info.precision = "U8" if len(info.input_data.shape) == 4 else "FP16"
settings = {"VPU_MYRIAD_PLATFORM": "VPU_MYRIAD_2480", "MYRIAD_THROUGHPUT_STREAMS": "1"}
settings.update(MYRIAD_NUMBER_OF_SHAVES=shaves, MYRIAD_NUMBER_OF_CMX_SLICES=shaves)
try:
    core.load_network(network, "MYRIAD", settings)
except RuntimeError:
    assert glob.glob(folder + "/blob" + shaves + "/*.blob")
"""


def _installed(name: str, python: str, *installs: list[str]) -> Path:
    folder = table.home().with_name("benchmark-tools") / name
    if not (folder / "ready").exists():
        subprocess.run([uv.find_uv_bin(), "venv", "-q", "--clear", "--no-project", "-p", python, folder], check=True)
        for packages in installs:
            subprocess.run(
                [uv.find_uv_bin(), "pip", "install", "-q", "--compile-bytecode", "-p", folder, *packages], check=True
            )
        (folder / "ready").touch()
    return folder / "bin"


def dvc() -> Path:
    return _installed("dvc", sys.executable, ["dvc"]) / "dvc"


def models_of(project: Path) -> dict[str, list[str]]:
    """Model Optimizer's arguments for each model of a manifest."""
    manifest, found = tomllib.loads((project / "models.toml").read_text()), {}
    for name, model in manifest["models"].items():
        source = next(
            model[key]
            for key in ("caffe_weights", "mxnet_weights", "onnx_model", "tf_model", "kaldi_model")
            if key in model
        )
        params = manifest.get("defaults", {}).get("mo_params", {}) | model.get("mo_params", {})
        params |= {"input_proto": model["caffe_model"]} if "caffe_model" in model else {}
        found[name] = [f"--input_model={source}", "--model_name=model", f"--output_dir=stock/{name}"]
        found[name] += [f"--{key}={value}" for key, value in params.items()]
    return found


def mo_2024(project: Path, arguments: list[str]) -> Callable[[], None]:
    """From irforge's own toolchain, where it is installed unchanged."""
    tools = environment("mo")
    paths = [path for name in ("mo-mxnet", "mo-tensorflow") for path in environment(name).paths]
    return lambda: call(["mo", *arguments], project, tools.variables | {"PYTHONPATH": ":".join(paths)})


def mo_2021(project: Path, arguments: list[str]) -> Callable[[], None]:
    tools = environment("myriad")
    # Without its dependencies, so without its telemetry.
    programs = _installed("mo-2021", tools.python, _MO_2021, ["--no-deps", "openvino-dev==2021.4.2"])
    return lambda: call([programs / "mo", *arguments, "--data_type=FP16"], project, tools.variables)


def compile_myriad(project: Path, name: str, shaves: int) -> Callable[[], None]:
    tools = environment("myriad")
    return lambda: call([tools.python, "-c", _COMPILE, f"stock/{name}", shaves], project, tools.variables)
