"""Says when FP16 rounding is why a model fails, which layer feels it most, and what has been seen to cure it."""

import contextlib
from collections.abc import Iterator

from irforge.base.errors import InternalError, TaskError
from irforge.engine.action import Action
from irforge.formats.ir import conversion
from irforge.rules import extensions
from irforge.rules.wording.lines import table_of
from irforge.spec.manifest.model import Variant
from irforge.targets.myriad import family
from irforge.validate.bench import Bench
from irforge.validate.contracts import ROUND_WEIGHTS, Measurement, Rounded, Rounding
from irforge.validate.cures import Cure, data_to_calibrate_on
from irforge.validate.measuring import Run, Subject, inputs_of
from irforge.validate.verdict import Verdict

_LAYER_COUNTS = (1, 2, 4, 16)
_IN_FP32 = {"INFERENCE_PRECISION_HINT": "f32"}
_ON_THE_SHAVES = {"MYRIAD_ENABLE_HW_ACCELERATION": "NO"}
_CALIBRATED = "The gains suit the calibration data, so check that its values are as large as these. "
_NO_CURE = (
    "No line of the manifest that was tried cures it. If a metric on real data shows that the model is good enough, "
    "validate.outputs can allow the error."
)
_NO_CURE_ON_NOISE = (
    "No line of the manifest that was tried cures it. Seeded inputs can be harder on FP16 than what the model was "
    "trained for, so give validate.data."
)


def weights(bench: Bench, subject: Subject, verdict: Verdict) -> Rounded | None:
    """What rounding the weights does on the worst sample. None if no FP32 form is there to start from."""
    variant, ir, ctx = subject.variant, subject.ir, bench.ctx
    if not verdict.wrong or variant.precision == "INT8" or not ir.files:
        return None
    name, finding = verdict.wrong
    request = Rounding(
        signature=ir.signature,
        step=finding.step or 0,
        output=name,
        parts=bench.surveyed["outputs"].get(name),
        element=finding.point["index"] if finding.point else None,
    )
    with contextlib.suppress(TaskError, InternalError):
        files = conversion.run(ctx, Variant(variant.model, "FP32")).product.files | inputs_of(bench.data)
        files |= {f"tested/{name}": file for name, file in ir.files.items()} | extensions.for_the_cpu(
            ctx, variant.model
        )
        return ctx.run(Action.of(ROUND_WEIGHTS, "openvino", files, request)).data
    return None


def sensitive(rounded: Rounded) -> str:
    if not (layers := rounded["layers"]):
        return ""
    first = layers[0]
    return (
        f' The most sensitive layer is "{first["layer"]}": its weights give {first["share"]:.0%} of the squared error.'
    )


def _passes(bench: Bench, subject: Subject, cure: Cure) -> bool:
    with contextlib.suppress(TaskError, InternalError):
        other = cure.applied(bench.ctx, subject)
        done = bench.run(other, other.runner(bench.ctx))
        return not (done.inferred.get("overflows") or bench.judged(other, done).problems)
    return False


def _found(subject: Subject, cure: Cure, how: str) -> str:
    return f"With this in {table_of(subject.variant.model)} {how}:\n{cure.lines(subject.variant)}"


def on_a_device(bench: Bench, subject: Subject, done: Run[Measurement], verdict: Verdict) -> str | None:
    """For a target that can compute in FP32. Rounding is named only once the model has passed without it."""
    variant = subject.variant
    in_fp32 = variant.precision == "FP16"
    switches = done.runner.arithmetic == "FP16" and variant.target.device.kind in ("CPU", "GPU")
    if not (in_fp32 or switches) or not (rounded := weights(bench, subject, verdict)) or not rounded["explains"]:
        return None
    if in_fp32 and _passes(bench, subject, cure := Cure(in_fp32=True)):
        cause = f"The cause is the rounding of the weights to FP16.{sensitive(rounded)}"
    elif switches and _passes(bench, subject, cure := Cure(_IN_FP32, in_fp32=in_fp32)):
        cause = "The cause is rounding, as the device computes in 16 bits."
    else:
        return None
    return f"{cause} {_found(subject, cure, 'it passes')}"


def _ladder(subject: Subject, rounded: Rounded | None) -> Iterator[Cure]:
    """From the cheapest on the device."""
    model, in_fp32 = subject.variant.model, subject.variant.precision == "FP16"
    if data := data_to_calibrate_on(model):
        yield Cure(calibration=data)
    given = model.table.precise
    layers = [
        own["layer"]
        for own in (rounded["layers"] if rounded else ())
        if own["multiplies"] and own["layer"] not in given
    ]
    if given and in_fp32:
        yield Cure(in_fp32=True)
    for count in dict.fromkeys(min(count, len(layers)) for count in _LAYER_COUNTS if layers):
        yield Cure(in_fp32=in_fp32, precise=layers[:count])
    yield Cure(_ON_THE_SHAVES)


def for_a_blob(bench: Bench, subject: Subject, rounded: Rounded | None) -> str:
    cures = _ladder(subject, rounded) if family.compiled_here(subject.variant, subject.artifact) else ()
    model = subject.variant.model
    lead = _CALIBRATED * bool(model.calibration.data)
    if cure := next((cure for cure in cures if _passes(bench, subject, cure)), None):
        cost = ", for twice the work in the layers named" * bool(cure.precise)
        cost += ", without the accelerator, which can be many times slower" * bool(cure.settings)
        return lead + _found(subject, cure, f"the blob passes by emulation{cost}")
    return lead + (_NO_CURE if model.validate.data or bench.checker else _NO_CURE_ON_NOISE)
