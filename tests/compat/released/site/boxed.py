"""A target with a compiler and a runtime of its own."""

from pathlib import Path

from irforge.errors import TaskError
from irforge.manifest.schema import TensorOptions
from irforge.steps.job import Job
from irforge.steps.products import Artifact, Ir, Runner
from irforge.targets import tensors

from irforge.engine.action import Action

SUFFIX = ".box"
PRECISIONS = ("FP16",)
PORTABLE = True
REFUSED = {"turbo": "there is none."}


class Options(TensorOptions):
    label: str = ""


def _script(job: Job):
    return {"plugin.py": job.file(Path(__file__).with_name("inside.py"), "targets")}


def compile(job: Job, ir: Ir) -> Artifact:
    if job.target.options.label == "refused on the host":
        raise TaskError("That label is taken.", key="targets")
    files = _script(job) | {"part": ir.files["model.xml"]}
    result = job.run(Action("plugin", "openvino", files, {"label": job.target.options.label}))
    return Artifact({SUFFIX: result.file("packed", "the box")}, tensors.plan(job, ir.signature), result.data)


def runner(job: Job, ir: Ir, artifact: Artifact) -> Runner:
    return Runner(Action("plugin", "openvino", _script(job) | ir.files, {}, {"CPU": job.host("CPU")}), "proxy")
