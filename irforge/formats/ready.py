"""`model`: what needs no Model Optimizer. It is IR, ONNX or a compiled blob, perhaps in an NN Archive."""

import re

from irforge.base.errors import TaskError
from irforge.formats import nn_archive
from irforge.formats.onnx import with_external_data
from irforge.rules.context import Context
from irforge.rules.files import Found, checked, contains, file_of
from irforge.rules.products import Source, Tool
from irforge.spec.manifest.model import Model

OLDEST_IR = 10
_KINDS = ("ir", "onnx", "blob", "superblob")


def gather(ctx: Context, model: Model) -> Source:
    path = ctx.locate(model.sources["model"], "model")
    if path.suffix.lower() == ".bin":
        beside = [name for name in ctx.siblings(path) if name.lower() == f"{path.stem}.xml".lower()]
        where = ctx.label(path.with_name(beside[0])) if beside else "the .xml that goes with it"
        raise TaskError(f"{ctx.label(path)} holds only an IR's weights. Give {where} as model.", key="model")
    found = file_of(ctx, model, "model", *(() if path.suffix.lower() == ".blob" else (*_KINDS, "nn_archive")))
    if found.kind != "nn_archive":
        return _source(ctx, model, found)
    inner = nn_archive.read(ctx.unpacked(found.file, "model"), found.file.label)[0]
    source = _source(ctx, model, checked(ctx, inner, "model", *_KINDS))
    return source._replace(archive=found.file)


def form_of(ctx: Context, model: Model) -> str:
    """Return the "framework" that `gather` gives it, found with no store."""
    found = file_of(ctx, model, "model")
    if found.kind == "nn_archive":
        return {".blob": "blob", ".superblob": "blob", ".xml": "ir"}.get(nn_archive.suffix_inside(found.path), "onnx")
    return "blob" if found.kind == "superblob" else gather(ctx, model).form["framework"]


def _source(ctx: Context, model: Model, found: Found) -> Source:
    if found.kind == "superblob":
        found = checked(ctx, ctx.unpacked(found.file, "model") / "model.blob", "model")
    compiled = found.path.suffix.lower() == ".blob"
    if found.kind == "blob" or (compiled and found.kind != "ir"):
        return Source({"model.blob": found.file}, {"framework": "blob", "path": "model.blob"}, None)
    if found.kind == "ir":
        return _ir(ctx, model, found)
    if found.kind == "onnx":
        return with_external_data(ctx, found, "model")
    message = f"{found.file.label} is not IR, ONNX or a blob. `irforge add` finds the right key for a file."
    raise TaskError(message, key="model")


def _ir(ctx: Context, model: Model, found: Found) -> Source:
    with open(found.path, "rb") as file:
        version = re.search(rb"<net\b[^>]*\bversion=[\"'](\d{1,4})", file.read(1 << 16))
    if not version or int(version[1]) < OLDEST_IR:
        raise TaskError(
            f"{found.file.label} is IR version {int(version[1]) if version else 'unknown'}, which is too old: OpenVINO "
            f"reads {OLDEST_IR} and later. Convert it again from its source, by giving that in place of model.",
            key="model",
        )
    files = {"model.xml": found.file}
    if "weights" in model.sources:
        files["model.bin"] = file_of(ctx, model, "weights").file
    elif contains(found.path, b'type="Const"'):
        beside = [name for name in ctx.siblings(found.path) if name.lower() == f"{found.path.stem}.bin".lower()]
        path = found.path.with_name(beside[0]) if beside else found.path.with_suffix(".bin")
        files["model.bin"] = checked(ctx, path, "model").file
    return Source(files, {"framework": "ir", "path": "model.xml"}, None, outline=Tool("formats.ir.outline", "openvino"))
