"""ONNX Runtime, the present-day equivalent of WinML: a .ort file from an ONNX source."""

from typing import TYPE_CHECKING, Annotated, Any

from msgspec import Meta

from irforge.engine.action import Action
from irforge.errors import TaskError
from irforge.manifest.schema import TargetOptions
from irforge.steps.products import Artifact, Ir, Json, Runner
from irforge.targets import tensors

if TYPE_CHECKING:
    from irforge.steps.job import Job

SUFFIX = ".ort"
PRECISIONS = ("FP32", "FP16")
PORTABLE = False

# WinML's deviceKind: default, CPU, DirectX, DirectX at high performance, DirectX at minimum power.
_DEVICE_KINDS: list[tuple[str, Json]] = [
    ("CPUExecutionProvider", {}),
    ("CPUExecutionProvider", {}),
    ("DmlExecutionProvider", {"performance_preference": "default", "device_filter": "gpu"}),
    ("DmlExecutionProvider", {"performance_preference": "high_performance", "device_filter": "gpu"}),
    ("DmlExecutionProvider", {"performance_preference": "minimum_power", "device_filter": "gpu"}),
]


class Options(TargetOptions):
    provider: str | None = None
    provider_options: dict[str, Any] = {}
    device_kind: Annotated[int, Meta(ge=0, le=4)] | None = None
    inputs: list[str] = []
    outputs: list[str] = []

    def __post_init__(self) -> None:
        if self.provider and self.device_kind is not None:
            raise ValueError("give provider or device_kind, not both")


def _provider(job: "Job") -> Json:
    options: Options = job.target.options
    name, settings = _DEVICE_KINDS[options.device_kind or 0]
    if options.provider:
        name = options.provider.removesuffix("ExecutionProvider") + "ExecutionProvider"
    return {"provider": name, "provider_options": settings | {k: str(v) for k, v in options.provider_options.items()}}


def _toolchain(job: "Job") -> str:
    return "ort" if job.build.engine.toolchains.override("ort") else "openvino"


def from_source(job: "Job", ir: Ir, inputs: list[str], outputs: list[str]) -> tuple[Json, Json]:
    """For a target that works on the ONNX source: the options that cut it as the IR is cut, and its tensors."""
    from irforge.steps.convert import staged_params
    from irforge.steps.inputs import find_tensor

    if ir.source.form["framework"] != "onnx":
        raise TaskError(f"{job.target.device.kind} takes ONNX sources only. Export this model to ONNX.", key="targets")
    signature = dict(ir.signature)
    try:
        chosen = {find_tensor(signature["inputs"], name, "input", "targets")["name"] for name in inputs}
        signature["outputs"] = [
            find_tensor(signature["outputs"], n, "output", "targets") for n in outputs
        ] or signature["outputs"]
    except TaskError as error:
        raise TaskError(
            f"{error} To use an inner tensor, cut there with mo_params.input or output.", key="targets"
        ) from None
    if chosen and (left_out := [tensor["name"] for tensor in signature["inputs"] if tensor["name"] not in chosen]):
        raise TaskError(f"inputs leaves out {left_out[0]}, which the model needs. Add it, or freeze it.", key="targets")
    planned = tensors.plan(job, signature)
    for tensor, own in zip(planned["inputs"], signature["inputs"], strict=True):
        tensor["memory_order"] = own.get("source_layout") if own.get("source_axes") else tensor["memory_order"]
    return {"form": ir.source.form, "params": staged_params(job)[0], "signature": signature}, planned


def compile(job: "Job", ir: Ir) -> Artifact:
    options, planned = from_source(job, ir, job.target.options.inputs, job.target.options.outputs)
    result = job.run(Action("devices.ort", _toolchain(job), ir.source.files, options | _provider(job)))
    facts = {"options": _provider(job), "tensor_names": result.data["names"]}
    return Artifact({".ort": result.file("model.ort", "the .ort file")}, planned, facts, is_source=True)


def runner(job: "Job", ir: Ir, artifact: Artifact) -> Runner:
    options = _provider(job) | {"names": artifact.facts["tensor_names"]}
    host = {kind: job.host(kind) for kind in ("CPU", "GPU")}
    return Runner(
        Action("devices.ort", _toolchain(job), {"model.ort": artifact.files[".ort"]}, options, host), "device"
    )
