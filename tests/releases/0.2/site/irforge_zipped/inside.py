"""Runs in the openvino toolchain, so it cannot import irforge or its own package."""

import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import openvino

METHODS = {"deflate": zipfile.ZIP_DEFLATED, "lzma": zipfile.ZIP_LZMA}


def run(options: dict[str, Any]) -> dict[str, Any]:
    files = {name: Path("in", name).read_bytes() for name in ("model.xml", "model.bin")}
    with zipfile.ZipFile("out/model.zip", "w") as archive:
        for name, content in files.items():  # A plain ZipInfo has a fixed date, so the bytes are reproducible.
            archive.writestr(zipfile.ZipInfo(name), content, METHODS[options["method"]])
    return {"size": sum(map(len, files.values()))}


def load(options: dict[str, Any]) -> Callable[[dict[str, Any]], dict[str, Any]]:
    with zipfile.ZipFile("in/model.zip") as archive:
        archive.extractall("tmp")
    model = openvino.Core().compile_model("tmp/model.xml", "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    names = [tensor["name"] for tensor in options["tensors"]["outputs"]]

    def infer(inputs: dict[str, Any]) -> dict[str, Any]:
        outputs = model(inputs)
        return {name: outputs[name] for name in names}

    return infer
