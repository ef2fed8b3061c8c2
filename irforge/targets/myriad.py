"""MYRIAD X (OAK cameras and the NCS2), through Intel's 2021.4 compiler."""

from typing import TYPE_CHECKING, Annotated

from msgspec import Meta

from irforge.engine.action import Action, File
from irforge.errors import Skipped, TaskError, Unavailable
from irforge.manifest.schema import TensorOptions
from irforge.steps.products import Artifact, Ir, Json, Runner, ir_files
from irforge.targets import runtime, tensors

if TYPE_CHECKING:
    from irforge.steps.job import Job

SUFFIX = ".blob"
PRECISIONS = ("FP32", "FP16")
PORTABLE = True

_TYPES = {"inputs": ("FP16", "FP32", "U8", "I32"), "outputs": ("FP16", "FP32", "I32")}
Count = Annotated[int, Meta(ge=1, le=16)]


class Options(TensorOptions):
    shaves: Count | None = None
    cmx_slices: Count | None = None
    archive: str | None = None

    def __post_init__(self) -> None:
        if self.cmx_slices and self.cmx_slices < (self.shaves or 17):
            raise ValueError("cmx_slices goes with shaves, and cannot be the smaller: each shave needs a slice")


def settings(job: "Job") -> dict[str, str]:
    options, own = job.target.options, {}
    if shaves := getattr(options, "shaves", None):
        own = {
            "MYRIAD_NUMBER_OF_SHAVES": str(shaves),
            "MYRIAD_NUMBER_OF_CMX_SLICES": str(options.cmx_slices or shaves),
            "MYRIAD_THROUGHPUT_STREAMS": "1",
        }
    return own | job.target.config.get(job.target.device.name, {})


def lower(job: "Job", ir: Ir) -> tuple[dict[str, File], Json]:
    """The IR at version 10, and the blob's tensors. Every shave count and precision of a model shares the former."""
    shapes = tensors.static_shapes(job, ir.signature)
    planned = tensors.plan(job, tensors.with_shapes(ir.signature, shapes), half=True)
    for side, allowed in _TYPES.items():
        for tensor in planned[side]:
            if tensor["precision"] not in allowed:
                kind = job.target.device.kind
                message = (
                    f"{kind} {side} are {', '.join(allowed)}, and {tensor['name']} is set to {tensor['precision']}."
                )
                raise TaskError(f"{message} Change {side[:-1]}_precision.", key="targets")
    options = {"shapes": shapes, "names": [t["name"] for t in planned["outputs"]], "axes": plugin_axes(planned)}
    options |= {"rescale": job.model.table.rescale} if job.model.table.rescale else {}
    result = job.run(Action("lowering.lower", "openvino", ir.files, options))
    for tensor in planned["outputs"]:
        tensor["shape"] = result.data["shapes"][tensor["name"]]
    return ir_files(result, "the lowered IR"), planned


def _plugin_axes(tensor: Json, side: str) -> list[int] | None:
    layout, order = tensor["layout"], tensor["memory_order"]
    if not layout or (side == "outputs" and order == layout):
        return None
    wanted = "NCHW" if order == "NHWC" else order
    return [layout.index(axis) for axis in wanted] if wanted != layout else None


def plugin_axes(planned: Json) -> Json:
    """The compiler knows NCHW and its NHWC memory order, so tensors with other axes are transposed in the IR."""
    return {side: {t["name"]: order for t in planned[side] if (order := _plugin_axes(t, side))} for side in _TYPES}


def _interleaved(planned: Json) -> list[str]:
    inputs = [t["name"] for t in planned["inputs"] if t["memory_order"] == "NHWC"]
    return inputs + [t["name"] for t in planned["outputs"] if t["memory_order"] == "NHWC" != t["layout"]]


def plugin_tensors(planned: Json) -> Json:
    """The part of the plan that the compiler needs."""
    precisions = {side: {t["name"]: t["precision"] for t in planned[side]} for side in _TYPES}
    return {"precisions": precisions, "interleaved": _interleaved(planned)}


def _compilation(job: "Job", lowered: dict[str, File], planned: Json, extra: Json) -> Action:
    options = plugin_tensors(planned) | {"settings": settings(job)} | extra
    return Action("devices.myriad_compile", "myriad", lowered, options)


def summary(job: "Job", facts: Json, name: str) -> Json:
    """Of a blob that a device can hold. `facts` are those of `converters/myriad/summary.py`."""
    if facts["problem"]:
        raise TaskError(f"{name} {facts['problem']}.")
    if facts["warning"]:
        job.note(facts["warning"])
    return dict(facts["summary"])


def compile(job: "Job", ir: Ir) -> Artifact:
    if job.target.options.archive:
        from irforge.targets import archive

        return archive.compile(job, ir)
    lowered, planned = lower(job, ir)
    result = job.run(_compilation(job, lowered, planned, {}))
    facts = {"options": settings(job), "blob": summary(job, result.data, "The blob")}
    found = {side: {tensor["name"] for tensor in result.data["tensors"][side]} for side in _TYPES}
    if unread := {t["name"] for t in planned["inputs"]} - found["inputs"]:
        job.note(f"Nothing reads {', '.join(sorted(unread))}, so the blob has no such input.")
        planned["inputs"] = [tensor for tensor in planned["inputs"] if tensor["name"] not in unread]
    for side in _TYPES:
        if found[side] != (wanted := {t["name"] for t in planned[side]}):
            message = f"The compiler named the {side} {sorted(found[side])}, not {sorted(wanted)}. Please report this."
            raise TaskError(message)
    return Artifact({".blob": result.file("model.blob", "the blob")}, planned, facts, lowered)


def names(job: "Job", artifact: Artifact) -> Json:
    """The layers behind a blob's stages, from compiling it again with a dump; none if that gives another blob."""
    if artifact.lowered and not job.target.options.archive:
        result = job.run(_compilation(job, artifact.lowered, artifact.tensors, {"names": True}))
        if result.file("model.blob", "the blob").digest == artifact.files[".blob"].digest:
            return dict(result.data["names"])
    return {"layers": [], "tensors": []}


def adopt(job: "Job", ir: Ir) -> Artifact:
    from irforge.sources import blob_header

    file, header = ir.source.files["model.blob"], ir.source.form["myriad"]
    described = {key: header[key] for key in ("version", "stages", "shaves", "cmx_slices")}
    if not header["version"].startswith("5."):
        described = summary(job, blob_header.facts(job.build.engine.readable(file), file.label), file.label)
    return Artifact({".blob": file}, {side: header[side] for side in _TYPES}, {"options": {}, "blob": described})


def emulation(job: "Job", artifact: Artifact) -> Action:
    """Bound to the processor, whose order of summing can move a result by one step of FP16."""
    files = {"model.blob": artifact.files[".blob"]}
    return Action("devices.myriad_emulate", "openvino", files, {}, {"CPU": job.host("CPU")})


def proxy(job: "Job", artifact: Artifact) -> Runner:
    """The lowered IR on the CPU plugin of the compiler's own release."""
    assert artifact.lowered
    options = {"device": "CPU", "lowered": True}
    action = Action("devices.myriad_run", "myriad", artifact.lowered, options, {"CPU": job.host("CPU")})
    today = runtime.on_the_cpu(job, artifact.lowered, {"lowered": True})
    return Runner(action, "proxy", half_model=artifact.lowered, second_opinion=today)


def runner(job: "Job", ir: Ir, artifact: Artifact) -> Runner:
    device, sticks = job.target.device, job.host("MYRIAD")["sticks"]
    if device.identifier and device.identifier[1:].partition("-")[0] not in sticks:
        attached = ", ".join(f"MYRIAD.{port}" for port in sticks) or "none"
        raise Unavailable(f"{device.name} is not attached (attached: {attached}). Plug it in, or use plain MYRIAD.")
    version = artifact.facts.get("blob", {}).get("version", "")
    emulated = emulation(job, artifact) if version and not version.startswith("5.") else None
    if sticks and job.target.options.archive:
        from irforge.targets import archive

        return archive.runner(job, ir, artifact)._replace(ranges=emulated)
    if sticks:
        options = {"device": device.name} | runtime.requests(job)
        files = {"model.blob": artifact.files[".blob"]}
        action = Action("devices.myriad_run", "myriad", files, options, {"MYRIAD": "attached"}, device=device.name)
        return Runner(action, "device", "FP16", half_model=artifact.lowered, ranges=emulated)
    fallback = proxy(job, artifact) if artifact.lowered else None
    if emulated:
        return Runner(emulated, "proxy", "emulated", ran_on="emulator", fallback=fallback)
    if fallback:
        job.note("The archive's compiler gave no blob of version 6.0, so its lowered IR ran on the CPU in its place.")
        return fallback
    why = f"No MYRIAD stick is attached, and the emulator runs blobs of version 6.0, not {version}."
    if asked := {"device", "emulated"} & {job.model.validate.evidence, job.target.options.evidence}:
        raise Unavailable(
            f'evidence = "{min(asked)}" needs the blob to run. {why} Compile it again, or attach a stick.'
        )
    raise Skipped(f"{why} Compile it again from its model.")
