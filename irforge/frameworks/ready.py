"""`model`: what needs no Model Optimizer. It is IR, ONNX or a compiled blob."""

import re
from typing import TYPE_CHECKING

from irforge.errors import TaskError
from irforge.frameworks import onnx
from irforge.frameworks.base import Found, Source, checked, contains, own

if TYPE_CHECKING:
    from irforge.steps.job import Job

KEYS: tuple[tuple[str, ...], ...] = (("model",), ("model", "weights"))
OVC = True
SECONDS = 0.1

OLDEST_IR = 10


def gather(job: "Job") -> Source:
    assert job.model.table.model
    path = job.locate(job.model.table.model, "model")
    if path.suffix.lower() == ".bin":
        beside = [name for name in job.siblings(path) if name.lower() == f"{path.stem}.xml".lower()]
        where = job.label(path.with_name(beside[0])) if beside else "the .xml that goes with it"
        raise TaskError(f"{job.label(path)} holds only an IR's weights. Give {where} as model.", key="model")
    compiled = path.suffix.lower() == ".blob"
    model = own(job, "model", *(() if compiled else ("ir", "onnx", "blob")))
    if model.kind == "blob" or (compiled and model.kind != "ir"):
        return Source({"model.blob": model.file}, {"framework": "blob", "path": "model.blob"}, None)
    if model.kind == "ir":
        return _ir(job, model)
    if model.kind == "onnx":
        return onnx.with_external_data(job, model, "model")
    message = f"{model.file.label} is not IR, ONNX or a blob. `irforge add` finds the right key for a file."
    raise TaskError(message, key="model")


def _ir(job: "Job", model: Found) -> Source:
    with open(model.path, "rb") as file:
        version = re.search(rb"<net\b[^>]*\bversion=[\"'](\d{1,4})", file.read(1 << 16))
    if not version or int(version[1]) < OLDEST_IR:
        raise TaskError(
            f"{model.file.label} is IR version {int(version[1]) if version else 'unknown'}, which is too old: OpenVINO "
            f"reads {OLDEST_IR} and later. Convert it again from its source, by giving that in place of model.",
            key="model",
        )
    files = {"model.xml": model.file}
    if job.model.table.weights:
        files["model.bin"] = own(job, "weights").file
    elif contains(model.path, b'type="Const"'):
        beside = [name for name in job.siblings(model.path) if name.lower() == f"{model.path.stem}.bin".lower()]
        path = model.path.with_name(beside[0]) if beside else model.path.with_suffix(".bin")
        files["model.bin"] = checked(job, path, "model").file
    return Source(files, {"framework": "ir", "path": "model.xml"}, None)
