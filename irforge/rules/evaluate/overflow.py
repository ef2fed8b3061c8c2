"""Words an FP16 overflow and, on MYRIAD, looks for a line of the manifest that cures it."""

import math
from collections.abc import Callable

from irforge.base.contracts import SCAN_FOR_OVERFLOW, LayerOverflow, Signed, StageOverflow
from irforge.base.errors import TaskError
from irforge.base.readers import HALF_MAX
from irforge.engine.action import Action, Files
from irforge.rules.context import Context
from irforge.rules.evaluate import blame
from irforge.rules.evaluate.cures import Cure
from irforge.rules.evaluate.measuring import Subject
from irforge.rules.products import Runner
from irforge.rules.targets import myriad
from irforge.rules.wording.lines import table_of
from irforge.spec.manifest.model import Deployment, Model

_HEADROOM = 4
_ROUNDS = 4
_NO_SCALING = {"MYRIAD_ENABLE_WEIGHTS_ANALYSIS": "NO"}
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


def _at_a_port(subject: Subject, overflows: list[StageOverflow]) -> bool:
    """Only the stage that gives an output has exactly its name. The layer's earlier stages can be rescaled."""
    layers = subject.artifact.names["layers"]
    outputs = {tensor["name"] for tensor in subject.ir.signature["outputs"]}
    return any(
        o["stage"] < 0 or (layers and not o["inside"] and layers[o["stage"]][o["beside"]] in outputs) for o in overflows
    )


def _named(ctx: Context, subject: Subject, overflows: list[StageOverflow]) -> list[LayerOverflow]:
    layers = subject.artifact.names["layers"]
    sources = blame.source_layers(ctx, subject)["names"] if layers else {}

    def name(overflow: StageOverflow) -> str:
        if overflow["stage"] < 0:
            return f"the input {overflow['kind']}"
        if not layers:
            return f"stage {overflow['stage']}, {overflow['kind']}"
        own = layers[overflow["stage"]][overflow["beside"]].split("~")[0]
        return sources.get(own, own)

    return [{"layer": name(o), "peak": o["peak"], "inside": o["inside"], "sample": o["sample"]} for o in overflows]


def _stronger(model: Model, cure: Cure, overflows: list[LayerOverflow]) -> Cure:
    """Layers whose own values are too large come first, as rescaling them may end the sums' overflow too."""
    if values := [overflow for overflow in overflows if not overflow["inside"]]:
        overflows = values
    elif not cure.settings:
        return cure._replace(settings=_NO_SCALING)
    factors = model.table.rescale | cure.factors
    needed: dict[str, float] = {}
    for overflow in overflows:
        factor = 2 ** math.ceil(math.log2(overflow["peak"] * _HEADROOM / HALF_MAX))
        needed[overflow["layer"]] = max(needed.get(overflow["layer"], 1), factor * factors.get(overflow["layer"], 1))
    return cure._replace(factors=cure.factors | needed)


def _cured(ctx: Context, subject: Subject, named: list[LayerOverflow], trial: Trial, *, in_fp32: bool) -> str:
    model, cure = subject.variant.model, Cure(in_fp32=in_fp32)
    for _ in range(_ROUNDS):
        cure = _stronger(model, cure, named)
        try:
            other = cure.applied(ctx, subject)
        except TaskError as error:
            return f"No line of the manifest cures it. {error} {_HINT}"
        overflows, passes = trial(other, myriad.emulator(ctx, other.artifact))
        if passes and not overflows:
            return f"With this in {table_of(model)} the blob passes by emulation:\n{cure.lines(subject.variant)}"
        if not overflows:
            return (
                f"This in the model's table ends the overflow, but the blob still fails:\n{cure.lines(subject.variant)}"
            )
        named = _named(ctx, other, overflows)
    return f"No line of the manifest that was tried cures it. {_HINT}"


def emulated(ctx: Context, subject: Subject, overflows: list[StageOverflow], trial: Trial) -> list[str]:
    if not overflows:
        return []
    named = _named(ctx, subject, overflows)
    if not myriad.compiled_here(subject.variant, subject.artifact):
        advice = "Check that the data has the range that the blob expects."
    elif _at_a_port(subject, overflows):
        advice = f"Inputs and outputs cannot be rescaled, so no line of the manifest cures it. {_HINT}"
    else:
        clipped = blame.clipping(subject, blame.source_layers(ctx, subject))
        advice = f"{clipped} {_cured(ctx, subject, named, trial, in_fp32=bool(clipped))}".lstrip()
    return [f"{_message(subject.variant, named)} {advice}"]
