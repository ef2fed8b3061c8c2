"""Runs the code with which the Open Model Zoo builds a model. The manifest has consented to that."""

import argparse
import ast
import importlib
import os
import re
import runpy
import string
import sys
from pathlib import Path
from typing import Any

from ...contracts import Failure, Nothing
from .contracts import ZOO_BUILD, ZooBuilding

_NAMES = {".onnx": "model.onnx", ".pb": "model.pb"}


def _edit(path: Path, edits: list[dict[str, Any]]) -> None:
    text = path.read_text("utf-8", "surrogateescape")
    for edit in edits:
        text, count = re.subn(edit["pattern"], edit["replacement"], text, count=edit.get("count", 0))
        if not count:
            raise ValueError(f"{edit['pattern']} does not occur in {path.name}")
    path.unlink()
    path.write_text(text, "utf-8", "surrogateescape")


def _keyword(text: str) -> tuple[str, Any]:
    name, _, value = text.partition("=")
    return name, eval(value, {})


def _parsed(arguments: list[str]) -> argparse.Namespace:
    """Parse the options of the zoo's pytorch_to_onnx.py."""
    parser = argparse.ArgumentParser()
    for name in ("model-name", "import-module", "input-shapes", "input-names", "output-names", "output-file"):
        parser.add_argument(f"--{name}", required=True)
    parser.add_argument("--weights")
    parser.add_argument("--inputs-dtype", default="float")
    parser.add_argument("--opset_version", type=int, default=11)
    parser.add_argument("--model-path", action="append", default=[])
    for name in ("model-param", "conversion-param"):
        parser.add_argument(f"--{name}", type=_keyword, action="append", default=[])
    return parser.parse_args(arguments)


def _export(arguments: argparse.Namespace) -> None:
    import torch

    # The exporter wants the onnx package only to add functions of onnxscript, which no such model has.
    helpers = importlib.import_module("torch.onnx._internal.torchscript_exporter.onnx_proto_utils")
    vars(helpers)["_add_onnxscript_fn"] = lambda model, _: model
    sys.path[:0] = arguments.model_path
    model = getattr(importlib.import_module(arguments.import_module), arguments.model_name)(
        **dict(arguments.model_param)
    )
    if arguments.weights:
        model.load_state_dict(torch.load(arguments.weights, map_location="cpu"))
    shapes, kind = ast.literal_eval(arguments.input_shapes), getattr(torch, arguments.inputs_dtype)
    zeros = tuple(torch.zeros(shape, dtype=kind) for shape in ([shapes] if isinstance(shapes[0], int) else shapes))
    names = {"input_names": arguments.input_names.split(","), "output_names": arguments.output_names.split(",")}
    options = {"opset_version": arguments.opset_version, "dynamo": False, **names, **dict(arguments.conversion_param)}
    with torch.no_grad():
        model.eval()(*zeros)  # Some make their anchors on the first call.
        torch.onnx.export(model, zeros, arguments.output_file, **options)


def _build(request: ZooBuilding, folders: dict[str, str]) -> None:
    for name, edits in request["edits"].items():
        _edit(Path(folders["dl_dir"], name), edits)
    if request["script"]:
        sys.argv = [
            os.path.join(folders["config_dir"], request["script"]),
            "--",
            folders["dl_dir"],
            folders["conv_dir"],
        ]
        try:
            runpy.run_path(sys.argv[0], run_name="__main__")
        except SystemExit as ended:
            if ended.code:
                raise
    if request["arguments"]:
        _export(_parsed([string.Template(argument).substitute(folders) for argument in request["arguments"]]))


@ZOO_BUILD.serve
def run(request: ZooBuilding) -> Nothing:
    # Its checkpoints are older than torch's safe loader, and the code that is running is no safer than they are.
    os.environ.update(TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD="1", HF_HUB_OFFLINE="1", HF_HUB_DISABLE_TELEMETRY="1")
    os.environ["TF_USE_LEGACY_KERAS"] = "1"  # Its scripts save a SavedModel as Keras 2 does.
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, sys.path))  # Some scripts start others.
    sys.dont_write_bytecode, out = True, Path("out").absolute()
    folders = {f"{name}_dir": os.path.abspath(f"in/{name}") for name in ("dl", "config", "conv")}
    os.mkdir(folders["conv_dir"])
    try:
        _build(request, folders)
        made = Path(folders["conv_dir"], request["made"])
        made.rename(out / ("saved" if made.is_dir() else _NAMES[made.suffix]))
    except MemoryError:
        raise
    except (Exception, SystemExit) as error:
        raise Failure(
            "The zoo's code for this model "
            + (
                f"needs the package {error.name}. "
                if isinstance(error, ModuleNotFoundError)
                else f"failed: {type(error).__name__}: {str(error)[:500]}\n"
            )
            + "Run the zoo's omz_converter, and give the file that it makes as onnx_model or tf_model.",
            "omz_model",
        ) from error
    return {}
