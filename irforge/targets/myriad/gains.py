"""Fits a compiled blob to the device's arithmetic: gains for the accelerator, and factors for values past FP16."""

import contextlib
import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

from msgspec.structs import replace

from irforge.base import words
from irforge.base.errors import TaskError
from irforge.converters.base.half import HALF_MAX
from irforge.converters.contracts import Ports
from irforge.converters.targets.myriad.contracts import TUNE_GAINS, TooLarge, Tuned, Tuning
from irforge.engine.action import Action, File, Result
from irforge.rules.context import Context
from irforge.rules.products import Artifact, Ir
from irforge.spec.manifest.model import Deployment
from irforge.targets.myriad import ranges
from irforge.targets.myriad.kept import kept
from irforge.targets.myriad.lowering import summary

_HEADROOM = 4
ROUNDS = 4
"""The most rounds of rescaling. One layer's factor can move the overflow to a later layer."""


class Fitted(NamedTuple):
    artifact: Artifact
    too_large: list[TooLarge]


def tuned(ctx: Context, variant: Deployment, ir: Ir, tensors: Ports, blob: File) -> Result[Tuned]:
    data, guesses = ranges.inputs_for(ctx, variant.model, ir.signature, tensors)
    request = Tuning(signature=ir.signature, tensors=tensors, guesses=guesses)
    return ctx.run(Action.of(TUNE_GAINS, "openvino", data | {"model.blob": blob}, request))


def with_gains(ctx: Context, variant: Deployment, ir: Ir, artifact: Artifact) -> Fitted:
    result = tuned(ctx, variant, ir, artifact.tensors, plain := artifact.files[".blob"])
    files = artifact.files | {".blob": result.file("model.blob", "the blob")}
    facts = artifact.facts | {"blob": summary(ctx, result.data, "The blob")}
    artifact = artifact._replace(files=files, facts=facts, kept=kept(artifact)._replace(before_gains=plain))
    return Fitted(artifact, result.data["too_large"])


def layer_at(artifact: Artifact, stage: int, beside: bool) -> str:
    """Return the source's name for the layer behind a stage."""
    return str(artifact.facts["stage_layers"][sum(map(len, kept(artifact).names["layers"][:stage])) + beside])


def gives_an_output(artifact: Artifact, stage: int, beside: bool) -> bool:
    """Tell whether a stage has an output's exact name, and so writes it. Its layer's earlier stages can be rescaled."""
    return any(
        tensor["name"] == kept(artifact).names["layers"][stage][beside] for tensor in artifact.tensors["outputs"]
    )


def stronger(factors: dict[str, float], peaks: Iterable[tuple[str, float]]) -> dict[str, float]:
    """Return `rescale` for layers that reach these peaks in spite of `factors`."""
    needed: dict[str, float] = {}
    for layer, peak in peaks:
        factor = 2 ** math.ceil(math.log2(peak * _HEADROOM / HALF_MAX))
        needed[layer] = max(needed.get(layer, 1), factor * factors.get(layer, 1))
    return factors | needed


def _peaks(fitted: Fitted) -> list[tuple[str, float]]:
    """Return none if an output is too large, which no factor cures."""
    if any(gives_an_output(fitted.artifact, large["stage"], large["beside"]) for large in fitted.too_large):
        return []
    return [(layer_at(fitted.artifact, large["stage"], large["beside"]), large["peak"]) for large in fitted.too_large]


def within_range(ctx: Context, variant: Deployment, build: Callable[[Deployment], Fitted]) -> Artifact:
    """Return what `build` makes, with the layers rescaled whose values pass FP16's range on the samples.

    If that does not end it, the blob stays as the manifest has it, and validation names the layers.
    """
    first = fitted = build(variant)
    model, factors = variant.model, variant.model.table.rescale
    with ctx.trying(), contextlib.suppress(TaskError):
        for _ in range(ROUNDS):
            if not (peaks := _peaks(fitted)):
                break
            factors = stronger(factors, peaks)
            fitted = build(replace(variant, model=replace(model, table=replace(model.table, rescale=factors))))
    if fitted is first or fitted.too_large:
        return first.artifact
    held = [f"{layer} by {factor:g}" for layer, factor in factors.items() if factor != model.table.rescale.get(layer)]
    ctx.note(
        f"Some values would pass {HALF_MAX:.0f}, so the blob holds them divided: {words.some(held, 3)}. Its result is "
        "the same. If the model should get smaller inputs, add mean_values and scale_values to mo_params."
    )
    return fitted.artifact._replace(facts=fitted.artifact.facts | {"rescale": factors})
