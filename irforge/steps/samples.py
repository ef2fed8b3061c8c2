"""Prepares the data that a model is run on."""

from pathlib import Path
from typing import Literal

import msgspec

from irforge.engine.action import Action, File, Result
from irforge.errors import TaskError
from irforge.frameworks.base import checked
from irforge.manifest.schema import Calibration, FileSpec, Input
from irforge.steps import inputs
from irforge.steps.job import Job
from irforge.steps.products import Json

_IMAGES = (".png", ".jpg", ".jpeg", ".bmp", ".ppm", ".pgm", ".tif", ".tiff", ".webp")
DATA_SUFFIXES = (*_IMAGES, ".wav", ".npy", ".npz", ".ark")
_INTEGERS = ("U8", "I8", "U16", "I16")


def calibration_of(job: Job) -> Calibration:
    given = job.model.table.calibration
    return given if isinstance(given, Calibration) else Calibration(data=given)


def _describe_inputs(job: Job, signature: Json, tensors: Json | None) -> list[Json]:
    items = inputs.declared(job, signature)
    fed = {tensor["name"]: tensor["precision"] for tensor in tensors["inputs"]} if tensors else {}
    states = {state["input"] for state in signature["states"]}
    described = []
    for tensor in signature["inputs"]:
        item = items.get(name := tensor["name"]) or Input(name=name)
        if item.shape and len(item.shape) != len(tensor["shape"]) and item.type != "CONST_INPUT":
            message = f"inputs gives {name} the shape {item.shape}, but it has {tensor['shape']}. Correct it."
            raise TaskError(message, key="inputs")
        precision = fed.get(name) if fed.get(name) in _INTEGERS else item.precision
        role = "LSTM_INPUT" if name in states else item.type
        extra = {"role": role, "value": item.value, "given_shape": item.shape, "range": item.range}
        described.append(tensor | extra | {"precision": precision})
    return described


def _data(job: Job, spec: FileSpec, key: str, folder: str, suffixes: tuple[str, ...]) -> dict[str, File]:
    path = job.locate(spec, key)
    if not (files := job.tree(path, key, suffixes)):
        raise TaskError(f"{job.label(path)} holds no {', '.join(suffixes)} file. Check the path.", key=key)
    return {f"{folder}/{name}": file for name, file in files.items()}


def labels_file(job: Job) -> dict[str, File]:
    spec = job.model.table.labels
    return {"labels": checked(job, spec, "labels").file} if spec else {}


def prepare(
    job: Job,
    signature: Json,
    tensors: Json | None,
    *,
    purpose: Literal["gate", "calibration"] = "gate",
    count: int | None = None,
    reshape: bool = False,
    pictures: list[Path] | None = None,
    preprocessing: list[Json] | None = None,
) -> Result:
    """Writes inputs.stream and, where the manifest has them, truth.stream and expected.stream.

    `count` is the number of samples that a compiler calibrates on.
    """
    validate, calibration = job.model.validate, calibration_of(job)
    files: dict[str, File] = {}
    limit = validate.samples
    split: Json | None = None
    count = count or (calibration.samples if job.precision == "INT8" else None)
    if pictures:
        limit = None
        files = {f"data/{index:06}{path.suffix.lower()}": job.file(path, "") for index, path in enumerate(pictures)}
    elif purpose == "calibration" and calibration.data:
        limit, files = count, _data(job, calibration.data, "calibration", "data", DATA_SUFFIXES)
    elif validate.data:
        files = _data(job, validate.data, "validate.data", "data", DATA_SUFFIXES)
        if purpose == "calibration":
            limit, split = None, {"part": purpose, "count": count}
        elif count and not calibration.data:
            split = {"part": purpose, "count": count}
        gate: dict[str, File] = {}
        if validate.expected:
            gate |= _data(job, validate.expected, "validate.expected", "expected", (".npz", ".npy", ".ark"))
        if validate.annotation:
            gate |= _data(job, validate.annotation, "validate.annotation", "annotation", (".xml", ".npy", *_IMAGES))
            gate |= labels_file(job)
        kept_apart = {file.path for file in gate.values()}  # They may lie in the data's folder.
        files = {name: file for name, file in files.items() if file.path not in kept_apart} or files
        files |= gate if purpose == "gate" else {}
    options = {
        "inputs": _describe_inputs(job, signature, tensors),
        "outputs": signature["outputs"],
        "states": signature["states"],
        "preprocessing": msgspec.to_builtins(validate.preprocessing) if preprocessing is None else preprocessing,
        "samples": limit,
        "hop": validate.hop,
        "allow_reshape_input": reshape,
        "split": split,
    }
    try:
        return job.run(Action("data.samples", "openvino", files, options))
    except TaskError as error:
        message = str(error)
        for name in sorted((name for name in files if f"in/{name}" in message), key=len, reverse=True):
            message = message.replace(f"in/{name}", job.label(files[name].path or name))
        raise TaskError(message, key=error.key, log=error.log) from None


def stream(result: Result, name: str, label: str) -> dict[str, File]:
    """One of an action's streams as an input for the next, if it wrote it."""
    present = f"{name}.stream" in result.entry.files
    return {f"streams/{name}.stream": result.file(f"{name}.stream", label)} if present else {}
