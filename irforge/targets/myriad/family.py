"""MYRIAD X (OAK cameras and the NCS2), through Intel's 2021.4 compiler."""

from typing import Annotated

from msgspec import Meta

from irforge.base.contracts import Nothing, Ports
from irforge.base.errors import TaskError, Unavailable
from irforge.engine.action import Action, File, Files
from irforge.rules import evidence
from irforge.rules.context import Context
from irforge.rules.family import Family
from irforge.rules.products import Artifact, Ir, Runner
from irforge.rules.wording.blobs import MOST_ON_AN_OAK
from irforge.spec.manifest.model import Deployment
from irforge.spec.manifest.schema import TensorOptions
from irforge.targets.myriad import gains
from irforge.targets.myriad import sdk as archive
from irforge.targets.myriad.contracts import EMULATE, EMULATE_UNROUNDED, MYRIAD_COMPILE, MYRIAD_RUN, Grain, MyriadRun
from irforge.targets.myriad.lowering import (
    as_compiled,
    compilation,
    compiled,
    import_settings,
    settings,
    summary,
    with_lowered_ir,
)
from irforge.targets.myriad.oak import cameras
from irforge.targets.openvino import runtime

Count = Annotated[int, Meta(ge=1, le=16)]


class Options(TensorOptions):
    shaves: Count | None = None
    cmx_slices: Count | None = None
    archive: str | None = None
    lowered_ir: bool = False
    nn_archive: bool = False
    superblob: bool = False
    camera_head: bool = False
    camera: str | bool = False

    def __post_init__(self) -> None:
        if self.cmx_slices and self.cmx_slices < (self.shaves or 17):
            raise ValueError("cmx_slices goes with shaves, and cannot be the smaller: each shave needs a slice")
        if self.superblob and self.archive:
            raise ValueError("superblob needs the 2021.4 compiler, so it does not go with archive")


def blob(ctx: Context, variant: Deployment, ir: Ir, *, superblob: bool = False) -> Artifact:
    """With none of the files that may go with it, but for a superblob on request."""
    from irforge.targets.myriad.oak import heads, superblobs  # A run with nothing to do needs only `Options`.

    ir, head = heads.for_the_camera(ctx, variant, ir)
    if variant.target.options.archive:
        artifact = archive.compile(ctx, variant, ir)
        artifact = gains.with_gains(ctx, variant, ir, artifact).artifact if "blob" in artifact.facts else artifact
        return heads.with_head(artifact, head)

    def build(lowered: Files, planned: Ports, sources: dict[str, str]) -> gains.Fitted:
        fitted = gains.with_gains(ctx, variant, ir, _compiled(ctx, settings(variant), lowered, planned, sources))
        artifact = heads.with_head(fitted.artifact, head)
        return fitted._replace(artifact=superblobs.added(ctx, variant, ir, artifact) if superblob else artifact)

    return gains.within_range(ctx, variant, lambda rescaled: compiled(ctx, rescaled, ir, build))


def _check_room_on_the_camera(options: Options) -> None:
    needed = getattr(options, "cmx_slices", None) or getattr(options, "shaves", None) or 0
    if (getattr(options, "nn_archive", False) or getattr(options, "camera", False)) and needed > MOST_ON_AN_OAK:
        raise TaskError(
            f"The blob would need {needed} shaves or CMX slices, and an OAK's camera leaves {MOST_ON_AN_OAK} at most, "
            "so it could not be loaded. Lower shaves, or use the target MYRIAD for a pipeline without a camera.",
            key="targets",
        )


def compile(ctx: Context, variant: Deployment, ir: Ir) -> Artifact:
    options = variant.target.options
    if getattr(options, "nn_archive", False):
        from irforge.targets.myriad.oak import parsers

        variant = parsers.with_planar_masks(variant, ir)
    _check_room_on_the_camera(options)
    artifact = blob(ctx, variant, ir, superblob=getattr(options, "superblob", False))
    if getattr(options, "lowered_ir", False):
        artifact = with_lowered_ir(artifact)
    return _archived(ctx, variant, ir, artifact)


def _archived(ctx: Context, variant: Deployment, ir: Ir, artifact: Artifact) -> Artifact:
    if not getattr(variant.target.options, "nn_archive", False):
        return artifact
    from irforge.targets.myriad.oak import archives

    return archives.added(ctx, variant, ir, artifact)


def _compiled(
    ctx: Context, config: dict[str, str], lowered: Files, planned: Ports, sources: dict[str, str]
) -> Artifact:
    result = ctx.run(Action.of(MYRIAD_COMPILE, "myriad", lowered, compilation(planned, config)))
    names = result.data["names"]
    own = (layer.split("~")[0] for stage in names["layers"] for layer in stage)  # Lowering numbers them after a tilde.
    layers = [sources.get(layer, layer) for layer in own]
    facts = {"options": config, "blob": summary(ctx, result.data, "The blob"), "stage_layers": layers}
    planned = as_compiled(ctx, planned, result.data["tensors"])
    return Artifact({".blob": result.file("model.blob", "the blob")}, planned, facts, lowered, names=names)


def compiled_here(variant: Deployment, artifact: Artifact) -> bool:
    """Whether irforge can compile this blob again, to try a change."""
    return bool(artifact.lowered) and not getattr(variant.target.options, "archive", None)


def adopt(ctx: Context, variant: Deployment, ir: Ir) -> Artifact:
    from irforge.targets.myriad.blob import reading

    file = ir.source.files["model.blob"]
    header = reading.header_of(path := ctx.readable(file), file.label)
    assert header
    described: object = {key: getattr(header, key) for key in ("version", "stages", "shaves", "cmx_slices")}
    if header.major != 5:
        described = summary(ctx, reading.facts(path, file.label)[0], file.label)
    if getattr(variant.target.options, "superblob", False):
        raise TaskError(
            f"{file.label} is compiled already, so no superblob can be made of it. Give its model.", key="model"
        )
    return _archived(
        ctx, variant, ir, Artifact({".blob": file}, header.described(), {"options": {}, "blob": described})
    )


def warm(module: str) -> tuple[str, ...]:
    """The imports for an action that emulates. numba compiles during the last, where it may save what it makes."""
    return ("runtime.streams", module, "targets.myriad.emulator.arithmetic")


def emulator(ctx: Context, artifact: Artifact) -> Runner:
    """Bound to the processor, whose order of summing can move a result by one step of FP16."""
    files = {"model.blob": artifact.files[".blob"]}
    action = Action.of(
        EMULATE, "openvino-numba", files, Nothing(), host={"CPU": ctx.host("CPU")}, warm=warm(EMULATE.kind)
    )
    return Runner(action, "proxy", "emulated", ran_on="emulator")


def unrounded(blob: File, noisy: list[str], seed: int = 0) -> Runner:
    """The compiler's blob with no rounding, and with one level of noise in these pictures."""
    action = Action.of(EMULATE_UNROUNDED, "openvino", {"model.blob": blob}, Grain(pictures=noisy, seed=seed))
    return Runner(action, "proxy", "emulated", ran_on="emulator")


def proxy(ctx: Context, lowered: Files) -> Runner:
    """The lowered IR on the CPU plugin of the compiler's own release."""
    action = Action.of(MYRIAD_RUN, "myriad", lowered, MyriadRun(device="CPU"), host={"CPU": ctx.host("CPU")})
    return Runner(action, "proxy", half_model=lowered, second_opinion=runtime.on_the_cpu(ctx, lowered, lowered=True))


def runner(ctx: Context, variant: Deployment, ir: Ir, artifact: Artifact) -> Runner:
    device, sticks = variant.target.device, ctx.host("MYRIAD")["sticks"]
    if device.identifier and device.identifier[1:].partition("-")[0] not in sticks:
        attached = ", ".join(f"MYRIAD.{port}" for port in sticks) or "none"
        raise Unavailable(f"{device.name} is not attached (attached: {attached}). Plug it in, or use plain MYRIAD.")
    described = artifact.facts.get("blob")  # A plug-in that builds on this may have put anything there.
    version = str(described.get("version", "")) if isinstance(described, dict) else ""
    readable = version[:2] != "5." and (version or not variant.target.options.archive) and ".blob" in artifact.files
    emulated = emulator(ctx, artifact) if readable else None
    ranges = emulated.action if emulated else None
    if on_a_camera := cameras.runner(ctx, variant, artifact):
        return on_a_camera._replace(ranges=ranges)
    if sticks and variant.target.options.archive:
        return archive.runner(ctx, variant, ir, artifact)._replace(ranges=ranges)
    if sticks:
        request: MyriadRun = {
            "device": device.name,
            "settings": import_settings(variant, artifact),
            **runtime.requests(variant),
        }
        files = {"model.blob": artifact.files[".blob"]}
        action = Action.of(MYRIAD_RUN, "myriad", files, request, host={"MYRIAD": "attached"}, device=device.name)
        return Runner(action, "device", "FP16", half_model=artifact.lowered, ranges=ranges)
    fallback = proxy(ctx, artifact.lowered) if artifact.lowered else None
    if emulated:
        return emulated._replace(fallback=fallback)
    if fallback:
        ctx.note("The compiler gave no blob of version 6.0, so its lowered IR ran on the CPU in its place.")
        return fallback
    why = f"No MYRIAD stick is attached, and the emulator runs blobs of version 6.0, not {version}."
    if asked := evidence.asked_for(variant):
        raise Unavailable(f'evidence = "{asked}" needs the blob to run. {why} Compile it again, or attach a stick.')
    raise evidence.unchecked(variant, f"{why} Compile it again from its model.")


FAMILY = Family(Options, compile, runner, portable=True, adopt=adopt)
