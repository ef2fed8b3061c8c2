"""Intel's NPU: with the driver's compiler, or else with the Windows wheel's under Wine."""

import shutil
from typing import TYPE_CHECKING, Literal

from irforge.engine.action import Action
from irforge.errors import TaskError, Unavailable
from irforge.manifest.schema import TensorOptions
from irforge.steps.products import Artifact, Ir, Json, Runner
from irforge.targets import runtime, tensors
from irforge.toolchains import table

if TYPE_CHECKING:
    from irforge.steps.job import Job

SUFFIX = ".blob"
PRECISIONS = ("FP32", "FP16", "INT8")
PORTABLE = False


class Options(TensorOptions):
    platform: Literal["3720", "4000", "5010", 3720, 4000, 5010] | None = None
    enable_profiling: bool = False


def _settings(job: "Job") -> dict[str, dict[str, str]]:
    platform = job.target.options.platform
    return runtime.settings(job, {"NPU_PLATFORM": str(platform)} if platform else {})


def compile(job: "Job", ir: Ir) -> Artifact:
    facts, config = job.host("NPU"), _settings(job)
    wine = shutil.which("wine") or shutil.which("wine64")
    if not (facts["cards"] or facts["compiler"] or wine):
        raise Unavailable("There is no NPU compiler here. Install Intel's NPU driver; or Wine, to use the Windows one.")
    if not facts["cards"] and not job.target.options.platform:
        message = 'With no NPU present, say which one to compile for: platform = "3720", "4000" or "5010".'
        raise TaskError(message, key="targets")
    shapes = tensors.static_shapes(job, ir.signature)
    planned = tensors.plan(job, tensors.with_shapes(ir.signature, shapes))
    options: Json = {"shapes": shapes, "tensors": planned}
    if facts["cards"] or facts["compiler"] or not wine:
        options |= {"device": job.target.device.name, "settings": config, "offline": not facts["cards"]}
        action = Action("devices.openvino_compile", "openvino", ir.files, options, {"NPU": facts})
    else:
        options |= {"settings": config[job.target.device.name], "compiler": table.lock_digest("npu-windows")}
        folders = {"wine": wine, "windows": str(table.folder_of("npu-windows"))}
        action = Action("devices.npu_wine", "openvino", ir.files, options, also_needs=("npu-windows",), folders=folders)
    return Artifact({".blob": job.run(action).file("model.blob", "the blob")}, planned, {"options": config})


def runner(job: "Job", ir: Ir, artifact: Artifact) -> Runner:
    if job.host("NPU")["cards"]:
        return runtime.runner(job, ir, artifact, _settings(job))
    return Runner(runtime.on_the_cpu(job, ir.files), "proxy", half_model=ir.files)
