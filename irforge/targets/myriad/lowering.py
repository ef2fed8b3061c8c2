"""What both of MYRIAD's compilers need, the wheel's and an archive's: the lowered IR, and how to ask for its blob."""

import contextlib
from collections.abc import Callable
from typing import TypeVar

from irforge.base.errors import DoesNotFit, TaskError, UnreadableModel
from irforge.base.files import digest_of
from irforge.converters.contracts import SIDES, Axes, Port, Ports, Side
from irforge.converters.targets.myriad.contracts import (
    LOWER,
    BlobFacts,
    BlobSummary,
    Lowered,
    Lowering,
    MyriadCompilation,
)
from irforge.engine.action import Action, Files, Result
from irforge.rules import tensors
from irforge.rules.context import Context
from irforge.rules.products import Artifact, Ir, ir_files
from irforge.spec.manifest.model import Deployment
from irforge.targets.myriad.kept import kept
from irforge.targets.myriad.shaves import shave_warning

Built = TypeVar("Built")

_STREAMS = "MYRIAD_THROUGHPUT_STREAMS"
WHOLE_BATCH = {"MYRIAD_DETECT_NETWORK_BATCH": "NO"}
"""The setting that keeps the plugin from taking any first axis for a batch."""
_TYPES: dict[Side, tuple[str, ...]] = {"inputs": ("FP16", "FP32", "U8", "I32"), "outputs": ("FP16", "FP32", "I32")}


def for_shaves(shaves: int, slices: int) -> dict[str, str]:
    counts = {"MYRIAD_NUMBER_OF_SHAVES": str(shaves), "MYRIAD_NUMBER_OF_CMX_SLICES": str(slices)}
    return counts | {_STREAMS: "1"}


def settings(variant: Deployment) -> dict[str, str]:
    options, counts = variant.target.options, {}
    if shaves := getattr(options, "shaves", None):
        counts = for_shaves(shaves, options.cmx_slices or shaves)
    return counts | variant.target.config.get(variant.target.device.name, {})


def import_settings(variant: Deployment, artifact: Artifact) -> dict[str, str]:
    """Return the count of streams that the blob was compiled for, which it does not record.

    Left alone, the plugin starts two, each with all the blob's shaves. One always fits, so a ready-made blob gets one.
    """
    chosen = settings(variant)
    default = "2" if kept(artifact).lowered and chosen.get("MYRIAD_ENABLE_HW_ACCELERATION") != "NO" else "1"
    given = chosen.get(_STREAMS, "-1")  # The plugin's word for its default.
    return {_STREAMS: default if given == "-1" else given}


def _planned(ctx: Context, variant: Deployment, ir: Ir) -> tuple[Lowering, Ports]:
    shapes = tensors.static_shapes(ctx, variant, ir.signature)
    planned = tensors.plan(ctx, variant, tensors.with_shapes(ir.signature, shapes), half=True)
    for side, allowed in _TYPES.items():
        for tensor in planned[side]:
            if tensor["precision"] not in allowed:
                kind = variant.target.device.kind
                message = (
                    f"{kind} {side} are {', '.join(allowed)}, and {tensor['name']} is set to {tensor['precision']}."
                )
                raise TaskError(f"{message} Change {side[:-1]}_precision.", key="targets")
    names, rescale = [tensor["name"] for tensor in planned["outputs"]], variant.model.table.rescale
    request = Lowering(shapes=shapes, names=names, axes=plugin_axes(planned), rescale=rescale)
    if precise := variant.model.table.precise:
        request["precise"] = precise
        if variant.precision == "FP16":
            ctx.note('precise does little here: an FP16 IR has lost the digits. Set precisions = ["FP32"].')
    return request, planned


def _lowering(ir: Ir, request: Lowering) -> Action[Lowered]:
    return Action.of(LOWER, "openvino", ir.files, request)


def _lowered(ctx: Context, result: Result[Lowered], planned: Ports) -> tuple[Files, Ports, dict[str, str]]:
    for tensor in planned["outputs"]:
        tensor["shape"] = result.data["shapes"][tensor["name"]]
    if padded := result.data["padded"]:
        ctx.note(f"In {', '.join(padded)}, the blob has room for the most rows. Those past the last are -1 throughout.")
    return ir_files(result, "the lowered IR"), planned, result.data["sources"]


def lower(ctx: Context, variant: Deployment, ir: Ir) -> tuple[Files, Ports]:
    """Return the lowered IR and the blob's tensors, for a compiler whose memory planning irforge has not tried."""
    request, planned = _planned(ctx, variant, ir)
    return _lowered(ctx, ctx.run(_lowering(ir, {**request, "in_order": "archive"})), planned)[:2]


def compiled(
    ctx: Context, variant: Deployment, ir: Ir, build: Callable[[Files, Ports, dict[str, str]], Built]
) -> Built:
    """Return what `build` makes of the lowered IR, its tensors and the source's names. Every shave count shares that
    IR.

    With transpositions moved, a result can wait in on-chip memory, and the compiler now and then fails to clear it.
    """
    request, planned = _planned(ctx, variant, ir)
    moved = ctx.run(_lowering(ir, request))
    if not moved.data["rearranged"]:
        return build(*_lowered(ctx, moved, planned))
    # A failure is never stored. That this variant of the action is in a store shows that the other has failed before.
    tried = [moved.key, compilation(planned, settings(variant)), getattr(variant.target.options, "superblob", False)]
    in_order = _lowering(ir, {**request, "in_order": digest_of(tried)})
    if not (result := ctx.find(in_order)):
        with contextlib.suppress(DoesNotFit, UnreadableModel):
            return build(*_lowered(ctx, moved, planned))
    built = build(*_lowered(ctx, result or ctx.run(in_order), planned))
    ctx.note(
        "The compiler fails on this model with its transpositions merged, so the blob has them all, and is slower."
    )
    return built


def _plugin_axes(tensor: Port, side: str) -> list[int] | None:
    layout, order = tensor["layout"], tensor["memory_order"]
    if not layout or not order or (side == "outputs" and order == layout):
        return None
    wanted = "NCHW" if order == "NHWC" else order
    return [layout.index(axis) for axis in wanted] if wanted != layout else None


def plugin_axes(planned: Ports) -> Axes:
    """Return the transpositions for the IR. The compiler knows only NCHW, and NHWC as its memory order."""
    inputs, outputs = ({t["name"]: axes for t in planned[side] if (axes := _plugin_axes(t, side))} for side in SIDES)
    return {"inputs": inputs, "outputs": outputs}


def with_lowered_ir(artifact: Artifact) -> Artifact:
    """Return the same artifact with that IR among its files, and with what an application must know to load it."""
    axes, described = plugin_axes(artifact.tensors), {}
    for side in SIDES:
        described[side] = [_as_lowered(tensor, axes[side].get(tensor["name"])) for tensor in artifact.tensors[side]]
    config = WHOLE_BATCH | artifact.facts["options"]
    files = {name.removeprefix("model"): file for name, file in (kept(artifact).lowered or {}).items()}
    return artifact._replace(
        files=artifact.files | files, facts=artifact.facts | {"lowered_ir": described | {"config": config}}
    )


def _as_lowered(tensor: Port, axes: list[int] | None) -> dict[str, object]:
    shape, layout = tensor["shape"], tensor["layout"]
    if axes and layout:
        shape, layout = [shape[axis] for axis in axes], "".join(layout[axis] for axis in axes)
    return {"name": tensor["name"], "shape": shape, "layout": layout}


def _interleaved(planned: Ports) -> list[str]:
    inputs = [t["name"] for t in planned["inputs"] if t["memory_order"] == "NHWC"]
    return inputs + [t["name"] for t in planned["outputs"] if t["memory_order"] == "NHWC" != t["layout"]]


def compilation(planned: Ports, settings: dict[str, str]) -> MyriadCompilation:
    precisions = {side: {t["name"]: t["precision"] for t in planned[side]} for side in SIDES}
    return {"precisions": precisions, "interleaved": _interleaved(planned), "settings": settings}


def summary(ctx: Context, facts: BlobFacts, name: str) -> BlobSummary:
    """Return a blob's summary, or fail if no device can run it."""
    if facts["problem"]:
        raise TaskError(f"{name} {facts['problem']}.")
    if warning := shave_warning(facts["summary"]["shaves"]):
        ctx.note(warning)
    return facts["summary"]


def as_compiled(ctx: Context, planned: Ports, made: Ports) -> Ports:
    """Return the planned tensors that the blob's header has too. Only an input that nothing reads may be missing."""
    found = {side: {tensor["name"] for tensor in made[side]} for side in SIDES}
    if unread := {t["name"] for t in planned["inputs"]} - found["inputs"]:
        ctx.note(f"Nothing reads {', '.join(sorted(unread))}, so the blob has no such input.")
        planned = {**planned, "inputs": [tensor for tensor in planned["inputs"] if tensor["name"] not in unread]}
    for side in SIDES:
        if found[side] != (wanted := {t["name"] for t in planned[side]}):
            message = f"The compiler named the {side} {sorted(found[side])}, not {sorted(wanted)}. Please report this."
            raise TaskError(message)
    return planned
