"""A model of the Open Model Zoo that its own code has to build: from PyTorch to ONNX, or by a script to TensorFlow."""

import posixpath
from pathlib import Path

import msgspec

from irforge.base.errors import ConfigError, TaskError
from irforge.base.files import stays_inside
from irforge.converters.contracts import Form
from irforge.converters.formats.zoo.contracts import ZOO_BUILD, ZooBuilding
from irforge.engine.action import Action, Files
from irforge.formats.zoo.described import PRE_CONVERT, Described
from irforge.rules.context import Context
from irforge.rules.products import Source, Tool
from irforge.spec.manifest.model import Model
from irforge.spec.manifest.schema import Download
from irforge.spec.manifest.text import read_yaml

_KEY = "omz_model"
_TOOLCHAINS = {"pytorch": "pytorch", "tf": "keras"}


def _downloaded(ctx: Context, described: Described, label: str) -> Files:
    files: Files = {}
    for name, given in described.downloads().items():
        if not given or not stays_inside(name):
            raise TaskError(f"{label} gives {name} no URL, or a place outside its folder. Correct it.", key=_KEY)
        try:
            spec = msgspec.convert(given, Download)
        except msgspec.ValidationError as error:
            raise TaskError(f"{label}: {name}: {error}. Correct it.", key=_KEY) from None
        if name in described.archives():
            found = ctx.tree(ctx.locate(msgspec.structs.replace(spec, member="."), _KEY), _KEY)
            files |= {posixpath.join("dl", posixpath.dirname(name), inner): file for inner, file in found.items()}
        else:
            files[f"dl/{name}"] = ctx.file(ctx.locate(spec, _KEY), _KEY)
    return files


def _described(ctx: Context, path: Path) -> Described:
    label = ctx.file(path, _KEY).label
    try:
        described = Described.of(read_yaml(path), label)
    except ConfigError as error:
        raise TaskError(str(error).replace(str(path), label), key=_KEY) from None
    if described.framework not in _TOOLCHAINS or not described.options()[0].startswith("$conv_dir/"):
        raise TaskError(
            f"{label} builds nothing from PyTorch or TensorFlow code. Use `irforge import` on it.", key=_KEY
        )
    return described


def gather(ctx: Context, model: Model) -> Source:
    path = ctx.locate(model.sources[_KEY], _KEY)
    described, label = _described(ctx, path), ctx.label(path)
    if not model.table.run_downloaded_code:
        raise TaskError(
            f"{label} builds this model by running Python code, which it may download, with your permissions. "
            "If you trust it, add run_downloaded_code = true to the model.",
            key=_KEY,
        )
    scripts = [name for name in ctx.siblings(path) if name.endswith((".py", ".patch"))]
    files = {f"config/{name}": ctx.file(path.with_name(name), _KEY) for name in scripts}
    request = ZooBuilding(
        edits=described.edits(),
        script=PRE_CONVERT if PRE_CONVERT in scripts else None,
        arguments=described.conversion_to_onnx_args,
        made=described.options()[0].removeprefix("$conv_dir/"),
    )
    files |= _downloaded(ctx, described, label)
    result = ctx.run(Action.of(ZOO_BUILD, _TOOLCHAINS[described.framework], files, request))
    made = {name: result.file(name, "the model that the zoo's code built") for name in result.entry.files}
    if described.framework == "pytorch":
        reference, form = (
            Tool("formats.onnx.reference", "openvino", traces=True),
            Form(framework="onnx", path="model.onnx"),
        )
        return Source(made, form, reference, outline=Tool("formats.onnx.outline", "openvino"))
    frozen = "model.pb" in made
    form = Form(framework="tf", format="frozen" if frozen else "saved_model", path="model.pb" if frozen else "saved")
    reference, outline = (
        Tool("formats.tensorflow.reference", "mo-tensorflow", traces=True),
        Tool("formats.tensorflow.outline", "mo-tensorflow"),
    )
    return Source(made, form, reference, "mo-tensorflow", outline=outline)
