"""Gives a model as TFLite, for a target that starts from that."""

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
    """Return the source as it is, with its signature."""
    model = variant.model
    source = gathering.source_of(ctx, model)
    if source.form["framework"] != "tflite":
        raise TaskError("This target takes TFLite sources only. Export this model to TFLite.", key="targets")
    request = SourceModel(form=source.form, params=worker_params(ctx, model)[0])
    result = ctx.run(Action.of(PREPARE.at("formats.tflite.prepare"), "openvino", source.files, request))
    return Ir(source.files, inputs.with_manifest(model, result.data["signature"]), source, "none", format="TFLite")
