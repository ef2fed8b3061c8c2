"""Chooses what runs a blob: a camera, a stick, the emulator, or as a last resort its lowered IR on the CPU."""

from irforge.base.errors import Unavailable
from irforge.converters.targets.myriad.contracts import MYRIAD_RUN, MyriadRun
from irforge.engine.action import Action
from irforge.rules import evidence
from irforge.rules.context import Context
from irforge.rules.products import Artifact, Ir, Runner
from irforge.spec.manifest.model import Deployment
from irforge.targets.myriad import emulation, lowering, sdk
from irforge.targets.myriad.examiner import BlobExaminer, proxy
from irforge.targets.myriad.kept import kept
from irforge.targets.myriad.oak import cameras
from irforge.targets.openvino import runtime


def _on_a_stick(ctx: Context, variant: Deployment, ir: Ir, artifact: Artifact) -> Runner:
    if variant.target.options.archive:
        return sdk.runner(ctx, variant, ir, artifact)
    device, settings = variant.target.device.name, lowering.import_settings(variant, artifact)
    request: MyriadRun = {"device": device, "settings": settings, **runtime.requests(variant)}
    files = {"model.blob": artifact.files[".blob"]}
    action = Action.of(MYRIAD_RUN, "myriad", files, request, host={"MYRIAD": "attached"}, device=device)
    return Runner(action, "device", "FP16")


def runner(ctx: Context, variant: Deployment, ir: Ir, artifact: Artifact) -> Runner:
    device, sticks = variant.target.device, ctx.host("MYRIAD")["sticks"]
    if device.identifier and device.identifier[1:].partition("-")[0] not in sticks:
        attached = ", ".join(f"MYRIAD.{port}" for port in sticks) or "none"
        raise Unavailable(f"{device.name} is not attached (attached: {attached}). Plug it in, or use plain MYRIAD.")
    described = artifact.facts.get("blob")  # A plug-in that builds on this may have put anything there.
    version = str(described.get("version", "")) if isinstance(described, dict) else ""
    readable = version[:2] != "5." and (version or not variant.target.options.archive) and ".blob" in artifact.files
    emulator, lowered = emulation.emulator(ctx, artifact) if readable else None, kept(artifact).lowered
    examiner = BlobExaminer(lowered, beside=emulator.action if emulator else None)
    on_a_device = cameras.runner(ctx, variant, artifact) or (sticks and _on_a_stick(ctx, variant, ir, artifact))
    if chosen := on_a_device or emulator:
        return chosen._replace(examiner=examiner)
    if lowered:
        ctx.note("The compiler gave no blob of version 6.0, so its lowered IR ran on the CPU in its place.")
        return proxy(ctx, lowered)
    why = f"No MYRIAD stick is attached, and the emulator runs blobs of version 6.0, not {version}."
    if asked := evidence.asked_for(variant):
        raise Unavailable(f'evidence = "{asked}" needs the blob to run. {why} Compile it again, or attach a stick.')
    raise evidence.unchecked(variant, f"{why} Compile it again from its model.")
