"""Gives a model as ONNX or as TFLite, for a target that starts from one of those and not from IR."""

from irforge.base.errors import TaskError
from irforge.converters.contracts import PREPARE, SourceModel
from irforge.engine.action import Action
from irforge.formats import gathering
from irforge.rules import inputs
from irforge.rules.context import Context
from irforge.rules.params import worker_params
from irforge.rules.products import Ir, StartFormat
from irforge.spec.manifest.model import Deployment, Variant


def _prepared(ctx: Context, variant: Variant, wanted: StartFormat) -> Ir:
    """Return the source with its signature. Its format's `prepare.py` may write the main file anew."""
    model, folder = variant.model, wanted.lower()
    source = gathering.source_of(ctx, model)
    if source.form["framework"] != folder:
        kind = variant.target.device.kind if isinstance(variant, Deployment) else "Its target"
        raise TaskError(f"{kind} takes {wanted} sources only. Export this model to {wanted}.", key="targets")
    request = SourceModel(form=source.form, params=worker_params(ctx, model)[0])
    result = ctx.run(Action.of(PREPARE.at(f"formats.{folder}.prepare"), "openvino", source.files, request))
    written = {name: result.file(name, f"the {wanted} model") for name in result.entry.files}
    kept = {name: file for name, file in source.files.items() if not written or name != source.form["path"]}
    files = {name.removeprefix(f"{folder}/"): file for name, file in kept.items()} | written
    return Ir(files, inputs.with_manifest(model, result.data["signature"]), source, "none", format=wanted)


def as_onnx(ctx: Context, variant: Variant) -> Ir:
    return _prepared(ctx, variant, "ONNX")


def as_tflite(ctx: Context, variant: Variant) -> Ir:
    return _prepared(ctx, variant, "TFLite")
