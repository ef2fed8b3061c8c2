"""Converts with pnnx, and runs with ncnn. It runs in the ncnn toolchain, so it cannot import irforge."""

import importlib.metadata
import re
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

import ncnn
import numpy as np

from converters.contracts import PluginSaid, last_lines

PNNX = importlib.metadata.distribution("pnnx").locate_file("pnnx/pnnx")  # Importing the package would need torch.


def _open(folder: str) -> Any:
    """Open the model to compute in FP32, whatever this processor could do in fewer bits."""
    net = ncnn.Net()
    net.opt.use_fp16_packed = net.opt.use_fp16_storage = net.opt.use_fp16_arithmetic = False
    net.opt.use_bf16_packed = net.opt.use_bf16_storage = False
    if net.load_param(f"{folder}/model.param") or net.load_model(f"{folder}/model.bin"):
        layers = [line.split()[:2] for line in Path(folder, "model.param").read_text().splitlines()[2:]]
        kinds = sorted({kind for kind, _ in layers if not kind.isalnum()})  # pnnx leaves these as PyTorch names them.
        raise PluginSaid(f"ncnn has no layer for {', '.join(kinds) or 'a part of the model'}.", None, "unreadable")
    return net


def _source_shape(tensor: dict[str, Any]) -> str:
    layout, order, shape = tensor["layout"], tensor["memory_order"], tensor["shape"]
    return str([shape[layout.index(axis)] for axis in order] if layout else shape).replace(" ", "")


def _named_for_its_weights() -> str:
    """Return the model's path. pnnx reads external weights only from the file of that name with .data after it."""
    weights = [path.name for path in Path("in").iterdir() if path.name not in ("model.onnx", "plugin.py")]
    if weights[1:] or not all(name.endswith(".data") for name in weights):
        raise PluginSaid(
            'pnnx needs all external weights in one file. Export with location="NAME.data".', None, "failed"
        )
    return Path("in/model.onnx").rename(f"in/{weights[0].removesuffix('.data')}").name if weights else "model.onnx"


def run(options: dict[str, Any]) -> dict[str, Any]:
    """Write model.param and model.bin, and return ncnn's name and batch axis for each of the model's tensors."""
    inputs, outputs = options["tensors"]["inputs"], options["tensors"]["outputs"]
    if other := next((tensor for tensor in inputs + outputs if tensor["precision"] != "FP32"), None):
        raise PluginSaid(
            f"NCNN takes and gives FP32, and {other['name']} is {other['precision']}.", "targets", "failed"
        )
    command = [str(PNNX), _named_for_its_weights(), f"inputshape={','.join(map(_source_shape, inputs))}"]
    command += [f"fp16={int(options['fp16'])}", f"optlevel={options['optlevel']}"]
    command += ["ncnnparam=../out/model.param", "ncnnbin=../out/model.bin", "ncnnpy=../tmp/usage.py"]
    done = subprocess.run(
        command, cwd="in", stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace"
    )
    print(done.stdout)
    if done.returncode or "FATAL ERROR" in done.stdout or not Path("tmp/usage.py").exists():
        raise PluginSaid(f"pnnx cannot convert the model: {last_lines(done.stdout, 2)}", None, "unreadable")
    _open("out")
    usage, blobs = Path("tmp/usage.py").read_text(), {}
    for prefix, tensors in (("in", inputs), ("out", outputs)):
        for place, tensor in enumerate(tensors):
            batch = re.search(rf"\b{prefix}{place}\.numpy\((?:\), )?batch_index=(\d+)", usage)
            blobs[tensor["name"]] = {"name": f"{prefix}{place}", "batch_index": int(batch[1]) if batch else None}
    return blobs


def load(options: dict[str, Any]) -> Callable[[dict[str, Any]], dict[str, Any]]:
    net, blobs = _open("in"), options["blobs"]

    def batch(name: str) -> dict[str, int]:
        return {} if blobs[name]["batch_index"] is None else {"batch_index": blobs[name]["batch_index"]}

    def infer(inputs: dict[str, Any]) -> dict[str, Any]:
        outputs = {}
        with net.create_extractor() as extractor:
            for name, values in inputs.items():
                extractor.input(blobs[name]["name"], ncnn.Mat(np.ascontiguousarray(values), **batch(name)).clone())
            for name in (tensor["name"] for tensor in options["tensors"]["outputs"]):
                status, values = extractor.extract(blobs[name]["name"])
                if status:
                    raise PluginSaid(f"ncnn could not compute {name}; the log says why.", None, "failed")
                outputs[name] = np.array(values.numpy(**batch(name)))
        return outputs

    return infer
