"""Words an FP16 overflow and, on MYRIAD, looks for a line of the manifest that cures it."""

from collections.abc import Callable

from irforge.base.contracts import Signed, StageOverflow
from irforge.base.errors import TaskError
from irforge.base.readers import HALF_MAX
from irforge.engine.action import Action, Files
from irforge.rules.context import Context
from irforge.rules.products import Artifact, Runner
from irforge.rules.wording.lines import table_of
from irforge.spec.manifest.model import Deployment
from irforge.targets.myriad import family, gains
from irforge.validate import blame
from irforge.validate.contracts import SCAN_FOR_OVERFLOW, LayerOverflow
from irforge.validate.cures import Cure, data_to_calibrate_on
from irforge.validate.measuring import Subject

_OTHER_RANGES = (
    "The blob's gains were chosen on samples with smaller values. Give calibration data like the validation's."
)
_HINT = "If the data lacks the model's normalisation, add mean_values and scale_values to mo_params."

Trial = Callable[[Subject, Runner], tuple[list[StageOverflow], bool]]
"""Emulates another blob of the model on the same data: its overflows, and whether it passes otherwise."""


def _listed(overflows: list[LayerOverflow]) -> str:
    by_layer = {overflow["layer"]: overflow for overflow in reversed(overflows)}
    layers = [by_layer[layer] for layer in dict.fromkeys(overflow["layer"] for overflow in overflows)]
    parts = [
        f"{own['layer']} ({own['peak']:.3g}{' in the sum before its final scale' * own['inside']} on {own['sample']})"
        for own in layers[:3]
    ]
    return ", ".join(parts) + (f" and {len(layers) - 3} more" if len(layers) > 3 else "")


def _message(variant: Deployment, overflows: list[LayerOverflow]) -> str:
    limit = f"{variant.target.device.kind} holds values up to {HALF_MAX:.0f}"
    return f"FP16 overflow: {limit}, and that is passed in {_listed(overflows)}."


def scanned(ctx: Context, subject: Subject, files: Files) -> list[str]:
    """Where nothing can look inside the artifact, the activations of its IR tell."""
    found = ctx.run(Action.of(SCAN_FOR_OVERFLOW, "openvino", files, Signed(signature=subject.ir.signature))).data
    if not found["overflows"]:
        return []
    sources = blame.source_layers(ctx, subject)["names"]
    named: list[LayerOverflow] = [{**o, "layer": sources.get(o["layer"], o["layer"])} for o in found["overflows"]]
    return [f"{_message(subject.variant, named)} {_HINT}"]


def _at_a_port(artifact: Artifact, overflows: list[StageOverflow]) -> bool:
    values = (own for own in overflows if not own["inside"])
    return any(own["stage"] < 0 or gains.gives_an_output(artifact, own["stage"], own["beside"]) for own in values)


def _named(artifact: Artifact, overflows: list[StageOverflow]) -> list[LayerOverflow]:
    def name(overflow: StageOverflow) -> str:
        if overflow["stage"] < 0:
            return f"the input {overflow['kind']}"
        if not artifact.names["layers"]:
            return f"stage {overflow['stage']}, {overflow['kind']}"
        return gains.layer_at(artifact, overflow["stage"], overflow["beside"])

    return [{"layer": name(o), "peak": o["peak"], "inside": o["inside"], "sample": o["sample"]} for o in overflows]


def _stronger(cure: Cure, subject: Subject, overflows: list[StageOverflow]) -> Cure | None:
    """Gains follow the ranges that the compile task saw, so only other ranges end an overflow inside a sum."""
    model = subject.variant.model
    if data := data_to_calibrate_on(model):
        return cure._replace(calibration=data)
    peaks = [(own["layer"], own["peak"]) for own in _named(subject.artifact, overflows) if not own["inside"]]
    factors = gains.stronger(subject.artifact.facts.get("rescale", model.table.rescale), peaks)
    return cure._replace(factors=factors) if peaks else None


def _cured(ctx: Context, subject: Subject, overflows: list[StageOverflow], trial: Trial, *, in_fp32: bool) -> str:
    cure = Cure(in_fp32=True) if in_fp32 else _stronger(Cure(), subject, overflows)
    for _ in range(gains.ROUNDS):
        if not cure:
            return _OTHER_RANGES
        try:
            other = cure.applied(ctx, subject)
        except TaskError as error:
            return f"No line of the manifest cures it. {error} {_HINT}"
        (overflows, passes), lines = trial(other, family.emulator(ctx, other.artifact)), cure.lines(subject.variant)
        if passes and not overflows:
            return f"With this in {table_of(subject.variant.model)} the blob passes by emulation:\n{lines}"
        if not overflows:
            return f"This in the model's table ends the overflow, but the blob still fails:\n{lines}"
        cure = _stronger(cure, other, overflows)
    return f"No line of the manifest that was tried cures it. {_HINT}"


def emulated(ctx: Context, subject: Subject, overflows: list[StageOverflow], trial: Trial) -> list[str]:
    if not overflows:
        return []
    named = _named(subject.artifact, overflows)
    if not family.compiled_here(subject.variant, subject.artifact):
        advice = "Check that the data has the range that the blob expects."
    elif _at_a_port(subject.artifact, overflows):
        advice = f"Inputs and outputs cannot be rescaled, so no line of the manifest cures it. {_HINT}"
    else:
        clipped = blame.clipping(subject, blame.source_layers(ctx, subject))
        advice = f"{clipped} {_cured(ctx, subject, overflows, trial, in_fp32=bool(clipped))}".lstrip()
    return [f"{_message(subject.variant, named)} {advice}"]
