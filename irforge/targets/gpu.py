"""GPUs, through OpenCL. The options are those of clDNN's engine, mapped to today's properties."""

from typing import TYPE_CHECKING, Literal

from irforge.manifest.schema import TensorOptions
from irforge.steps.products import Artifact, Ir, Runner
from irforge.targets import runtime

if TYPE_CHECKING:
    from irforge.steps.job import Job

SUFFIX = ".blob"
PRECISIONS = ("FP32", "FP16", "INT8")
PORTABLE = False

_DEBUG_BUILD = "today's GPU plugin has this only in debug builds of OpenVINO. Remove it."
_NO_KEY = "today's GPU plugin has no equivalent. Remove it."
REFUSED = {
    **dict.fromkeys(["dump_custom_program", "sources_dumps_dir", "engine_log"], _DEBUG_BUILD),
    **dict.fromkeys(["compiler_options", "single_kernel_name", "meaningful_kernels_names"], _NO_KEY),
}
Level = Literal["disabled", "low", "med", "medium", "high"]


class Options(TensorOptions):
    enable_profiling: bool = False
    priority_mode: Level = "disabled"
    throttle_mode: Level = "disabled"
    enable_parallelisation: bool | None = None


def _settings(job: "Job") -> dict[str, dict[str, str]]:
    options: Options = job.target.options
    # The plugin would compute an FP32 model in FP16, unasked.
    own = {"INFERENCE_PRECISION_HINT": "f32"} if job.precision == "FP32" else {}
    for key, level in (("GPU_QUEUE_PRIORITY", options.priority_mode), ("GPU_QUEUE_THROTTLE", options.throttle_mode)):
        if level != "disabled":
            own[key] = "MEDIUM" if level == "med" else level.upper()
    if options.enable_parallelisation is not None:
        own["NUM_STREAMS"] = "2" if options.enable_parallelisation else "1"  # A blob made with AUTO imports empty.
    return runtime.settings(job, own)


def compile(job: "Job", ir: Ir) -> Artifact:
    return runtime.compile_blob(job, ir, _settings(job))


def adopt(job: "Job", ir: Ir) -> Artifact:
    return runtime.adopt_blob(job, ir, _settings(job))


def runner(job: "Job", ir: Ir, artifact: Artifact) -> Runner:
    return runtime.runner(job, ir, artifact, _settings(job))
