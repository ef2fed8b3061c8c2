"""Says where a mismatch arose, and in which layer. The mismatch itself is the news, so a failure here adds nothing."""

import contextlib

import msgspec

from irforge.engine.action import Action, File
from irforge.errors import TaskError
from irforge.steps import convert, reference, samples
from irforge.steps.job import Job
from irforge.steps.products import Artifact, Ir, Json
from irforge.steps.verdict import Verdict
from irforge.targets import runtime

_TRACEABLE = ("onnx", "caffe", "tf", "mxnet")
_WHERE = {
    "conversion": "It arises in conversion: the IR already differs from {against}.",
    "lowering": "It arises in lowering: the IR is right, and its rewriting for MYRIAD is not. Please report this.",
    "compiler": "It arises in the compiler: the lowered IR is right, and the blob is not. Please report this.",
    "weights": "It arises in FP16 rounding, most of all of the weights and the inputs.",
    "arithmetic": "It arises in FP16 rounding, most of all of the values between stages.",
}


def _layer(name: str, error: str | None) -> str:
    return f'The first layer that diverges is "{name}"{f", by {error} of its range" if error else ""}.'


def in_the_ir(job: Job, ir: Ir, streams: dict[str, File], verdict: Verdict) -> list[str]:
    """Compares the IR with the source, layer by layer."""
    if ir.source.form["framework"] not in _TRACEABLE or job.precision == "INT8" or job.model.validate.expected:
        return []
    options = {"step": verdict.worst_step, "framework": ir.source.form["framework"], "signature": ir.signature}
    with contextlib.suppress(TaskError):
        layers = job.run(Action("ir.layers", "openvino", ir.files | streams, options))
        files = samples.stream(layers, "layers", "the IR's layers")
        found = job.run(reference.source_action(job, ir, files, {"trace": verdict.relative_tolerance})).data
        if found["layer"]:
            return [_layer(found["layer"], found["error"])]
        if found["compared"] and not job.model.validate.tolerance:
            return [f"The IR agrees with the source in all {found['compared']} layers, so the difference arises later."]
    return []


def _within(folder: str, files: dict[str, File]) -> dict[str, File]:
    return {f"{folder}/{name}": file for name, file in files.items()}


def _locate(job: Job, ir: Ir, artifact: Artifact, streams: dict[str, File], verdict: Verdict) -> Json:
    from irforge.targets import myriad

    assert artifact.lowered
    files = ir.files | _within("lowered", artifact.lowered) | {"model.blob": artifact.files[".blob"]}
    files |= streams | runtime.cpu_extension(job)
    options = {
        "step": verdict.worst_step,
        "outputs": verdict.wrong_outputs,
        "signature": ir.signature,
        "tensors": artifact.tensors,
        "axes": myriad.plugin_axes(artifact.tensors),
        "names": myriad.names(job, artifact),
    }
    found = job.run(Action("devices.myriad_locate", "openvino", files, options)).data
    if found["cause"] == "conversion" and job.precision == "FP16" and ir.source.reference:
        exact = convert.run(Job(job.build, msgspec.structs.replace(job.work, precision="FP32")))
        found = job.run(
            Action("devices.myriad_locate", "openvino", files | _within("exact", exact.files), options)
        ).data
    return found


def in_the_blob(
    job: Job, ir: Ir, artifact: Artifact, streams: dict[str, File], verdict: Verdict, against: str
) -> list[str]:
    """For a blob that was emulated. `streams` has the inputs and the reference's outputs."""
    if not artifact.lowered:
        return []
    try:
        found = _locate(job, ir, artifact, streams, verdict)
    except TaskError as error:
        return [f"Where it arises could not be found: {str(error).splitlines()[0]}"]
    where = _WHERE[found["cause"]].format(against=against)
    if found["cause"] == "conversion":
        inputs = {name: file for name, file in streams.items() if "inputs" in name}
        traced = in_the_ir(job, ir, inputs, verdict._replace(relative_tolerance=verdict.relative_tolerance / 4))
        return [" ".join([where, *(line for line in traced if "arises later" not in line)])]
    if not found["layer"]:
        return [where]
    size = f"{100 * found['error']:.3g}%" if found["error"] else None
    return [f"{where} {_layer(found['layer'], size)}"]
