"""Gives a model as ONNX, for a target that starts from that."""

from irforge.base.contracts import PREPARE, SourceModel
from irforge.base.errors import TaskError
from irforge.engine.action import Action
from irforge.formats import gathering
from irforge.rules import inputs
from irforge.rules.context import Context
from irforge.rules.params import worker_params
from irforge.rules.products import Ir
from irforge.spec.manifest.model import Variant


def prepared(ctx: Context, variant: Variant) -> Ir:
    """Return the source with the cuts and the shapes of its `mo_params`."""
    model = variant.model
    source = gathering.source_of(ctx, model)
    if source.form["framework"] != "onnx":
        raise TaskError("This target takes ONNX sources only. Export this model to ONNX.", key="targets")
    request = SourceModel(form=source.form, params=worker_params(ctx, model)[0])
    result = ctx.run(Action.of(PREPARE.at("formats.onnx.prepare"), "openvino", source.files, request))
    weights = {name.removeprefix("onnx/"): file for name, file in source.files.items() if name != source.form["path"]}
    files = weights | {"model.onnx": result.file("model.onnx", "the ONNX model")}
    return Ir(files, inputs.with_manifest(model, result.data["signature"]), source, "none", format="ONNX")
