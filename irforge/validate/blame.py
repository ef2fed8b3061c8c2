"""Says where a mismatch arose, and in which layer. The mismatch itself is the news, so a failure here adds nothing."""

import contextlib

from msgspec.structs import replace

from irforge.base.contracts import RECORD_LAYERS, Divergence, LayerRecording, Nothing, Traced
from irforge.base.errors import InternalError, TaskError
from irforge.base.readers import HALF_MAX
from irforge.engine.action import Action, Files
from irforge.formats.ir import conversion
from irforge.rules import extensions
from irforge.rules.context import Context
from irforge.rules.products import stream
from irforge.spec.manifest.model import Variant
from irforge.targets.myriad import family, lowering
from irforge.targets.myriad.contracts import LOCATE, SOURCE_LAYERS, Located, Locating, SourceLayers
from irforge.validate import reference, rounding
from irforge.validate.bench import Bench
from irforge.validate.contracts import Measurement
from irforge.validate.measuring import Run, Subject
from irforge.validate.verdict import Verdict

_WHERE = {
    "conversion": "It arises in conversion: the IR already differs from {against}.",
    "lowering": "It arises in lowering: the IR is right, and its rewriting for MYRIAD is not. Please report this.",
    "compiler": "It arises in the compiler: the lowered IR is right, and the blob is not. Please report this.",
    "weights": "It arises in FP16 rounding, most of all of the weights and the inputs.",
    "arithmetic": "It arises in FP16 rounding, most of all of the values between stages.",
}


def _layer(found: Divergence) -> str:
    size = f", by {100 * found['error']:.3g}% of its range" if found["error"] else ""
    return f'The first layer that diverges is "{found["layer"]}"{size}.'


def source_layers(ctx: Context, subject: Subject) -> SourceLayers:
    if not subject.ir.files:
        return {"names": {}, "clipped": []}
    files = subject.ir.files | extensions.for_the_cpu(ctx, subject.variant.model)
    return ctx.run(Action.of(SOURCE_LAYERS, "openvino", files, Nothing())).data


def clipping(subject: Subject, layers: SourceLayers) -> str:
    """Says so if the conversion to FP16 has cut weights short."""
    if not (layers["clipped"] and subject.variant.precision == "FP16" and subject.ir.source.reference):
        return ""
    listed = ", ".join(layers["clipped"][:3]) + (" and others" if len(layers["clipped"]) > 3 else "")
    return f"The weights of {listed} pass {HALF_MAX:.0f}, and the FP16 IR has clipped them."


def _traced(ctx: Context, subject: Subject, streams: Files, verdict: Verdict, tolerance: float) -> Traced | None:
    """Compares the IR with the source, layer by layer."""
    variant, ir, tool = subject.variant, subject.ir, subject.ir.source.reference
    step = verdict.wrong[1].step if verdict.wrong else None
    if step is None or not (tool and tool.traces) or variant.precision == "INT8" or variant.model.validate.expected:
        return None
    request = LayerRecording(step=step, framework=ir.source.form["framework"], signature=ir.signature)
    files = ir.files | {name: file for name, file in streams.items() if name.endswith("/inputs.stream")}
    with contextlib.suppress(TaskError, InternalError):
        layers = stream(ctx.run(Action.of(RECORD_LAYERS, "openvino", files, request)), "layers", "the IR's layers")
        return reference.traced(ctx, variant.model, ir, tool, layers, tolerance)
    return None


def _in_the_ir(ctx: Context, subject: Subject, streams: Files, verdict: Verdict) -> list[str]:
    found = _traced(ctx, subject, streams, verdict, verdict.shares.values)
    if found and found["layer"]:
        return [_layer(found)]
    if found and found["compared"] and not subject.variant.model.validate.tolerance:
        return [f"The IR agrees with the source in all {found['compared']} layers, so the difference arises later."]
    return []


def _within(folder: str, files: Files) -> Files:
    return {f"{folder}/{name}": file for name, file in files.items()}


def _locate(ctx: Context, subject: Subject, files: Files, verdict: Verdict) -> Located:
    variant, ir, artifact = subject
    files = files | ir.files | {"model.blob": artifact.files[".blob"]} | extensions.for_the_cpu(ctx, variant.model)
    files["before-gains.blob"] = artifact.before_gains or artifact.files[".blob"]
    assert verdict.wrong
    request = Locating(
        step=verdict.wrong[1].step or 0,
        outputs=[verdict.wrong[0]],
        signature=ir.signature,
        tensors=artifact.tensors,
        axes=lowering.plugin_axes(artifact.tensors),
        names=artifact.names,
    )
    action = Action.of(LOCATE, "openvino-numba", files, request, warm=family.warm(LOCATE.kind))
    found = ctx.run(action).data
    if found["cause"] == "conversion" and variant.precision == "FP16" and ir.source.reference:
        exact = conversion.run(ctx, Variant(variant.model, "FP32")).product
        found = ctx.run(replace(action, inputs=files | _within("exact", exact.files))).data
    return found


def _behind_a_head(bench: Bench, subject: Subject) -> list[str]:
    """The forms of a model are compared output by output, so this looks into the blob that has the model's own."""
    target = subject.variant.target
    variant = replace(subject.variant, target=replace(target, options=replace(target.options, camera_head=False)))
    try:
        plain = Subject(variant, subject.ir, family.blob(bench.ctx, variant, subject.ir))
        verdict = bench.judged(plain, bench.run(plain, family.emulator(bench.ctx, plain.artifact)))
    except TaskError:
        return []
    if verdict.wrong:
        return _in_the_blob(bench, plain, verdict)
    return ["With camera_head = false in the target's table the blob passes, and your application must decode it."]


def _in_the_blob(bench: Bench, subject: Subject, verdict: Verdict) -> list[str]:
    ctx, streams = bench.ctx, bench.streams
    if not subject.artifact.lowered:
        return []
    if subject.artifact.restoring:
        return _behind_a_head(bench, subject)
    try:
        found = _locate(ctx, subject, streams | _within("lowered", subject.artifact.lowered), verdict)
        clipped = found["cause"] in ("conversion", "weights") and clipping(subject, source_layers(ctx, subject))
    except (TaskError, InternalError) as error:
        return [f"Where it arises could not be found: {str(error).splitlines()[0]}"]
    if clipped:
        return [f'{clipped} With precisions = ["FP32"] the IR keeps them, and the blob holds them divided.']
    first: Divergence | None = found
    if found["cause"] == "conversion":
        first = _traced(ctx, subject, streams, verdict, verdict.shares.values / 4)
    where = _WHERE[found["cause"]].format(against=bench.against)
    layer = f" {_layer(first)}" if first and first["layer"] else ""
    if found["cause"] not in ("weights", "arithmetic"):
        return [where + layer]
    rounded, point = rounding.weights(bench, subject, verdict), verdict.wrong and verdict.wrong[1].point
    if (
        rounded
        and rounded["layers"]
        and found["cause"] == "weights"
        and not (point and point["error"] > 4 * rounded["error"])
    ):
        where, layer = "It arises in FP16 rounding, most of all of the weights.", rounding.sensitive(rounded)
    return [f"{where}{layer} {rounding.for_a_blob(bench, subject, rounded)}"]


def explained(bench: Bench, subject: Subject, done: Run[Measurement], verdict: Verdict) -> list[str]:
    if "overflows" in done.inferred:
        return _in_the_blob(bench, subject, verdict)
    if cause := rounding.on_a_device(bench, subject, done, verdict):
        return [cause]
    return _in_the_ir(bench.ctx, subject, bench.streams, verdict)
