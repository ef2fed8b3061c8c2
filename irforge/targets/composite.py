"""HETERO, MULTI and AUTO. Only HETERO can export a blob."""

from typing import TYPE_CHECKING

from irforge.manifest.schema import TensorOptions
from irforge.steps.products import Artifact, Ir, Runner
from irforge.targets import runtime, tensors

if TYPE_CHECKING:
    from irforge.steps.job import Job

SUFFIX = ".blob"
PRECISIONS = ("FP32", "FP16", "INT8")
PORTABLE = False


class Options(TensorOptions):
    enable_profiling: bool = False


def _settings(job: "Job") -> dict[str, dict[str, str]]:
    config = runtime.settings(job)
    if not job.target.device.members:  # Plain AUTO may well pick the CPU.
        config.setdefault("CPU", {})["INFERENCE_PRECISION_HINT"] = "f32"
    if job.target.device.kind == "AUTO" and len(job.target.device.members) != 1:
        # Or it would answer from the CPU while the chosen device loads or fails.
        config["AUTO"] = {"ENABLE_STARTUP_FALLBACK": "NO", "ENABLE_RUNTIME_FALLBACK": "NO"} | config["AUTO"]
    return config


def compile(job: "Job", ir: Ir) -> Artifact:
    if job.target.device.kind == "HETERO":
        return runtime.compile_blob(job, ir, _settings(job))
    runtime.host(job)
    return Artifact({}, tensors.plan(job, ir.signature), {})


def runner(job: "Job", ir: Ir, artifact: Artifact) -> Runner:
    found = runtime.runner(job, ir, artifact, _settings(job))
    if not job.target.device.members and not (job.host("GPU")["drivers"] or job.host("NPU")["cards"]):
        return found._replace(arithmetic="FP32", half_model=None)
    return found
