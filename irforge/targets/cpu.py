"""The CPU. Its blob holds for one OpenVINO version and one instruction set."""

from typing import TYPE_CHECKING

from irforge.manifest.schema import TensorOptions
from irforge.steps.products import Artifact, Ir, Runner
from irforge.targets import runtime

if TYPE_CHECKING:
    from irforge.steps.job import Job

SUFFIX = ".blob"
PRECISIONS = ("FP32", "FP16", "INT8")
PORTABLE = False


class Options(TensorOptions):
    enable_profiling: bool = False


def compile(job: "Job", ir: Ir) -> Artifact:
    return runtime.compile_blob(job, ir, runtime.settings(job))


def adopt(job: "Job", ir: Ir) -> Artifact:
    return runtime.adopt_blob(job, ir, runtime.settings(job))


def runner(job: "Job", ir: Ir, artifact: Artifact) -> Runner:
    return runtime.runner(job, ir, artifact, runtime.settings(job))
