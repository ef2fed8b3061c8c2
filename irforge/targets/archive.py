"""HDDL, FPGA and MYRIAD 2022.x, which are in no wheel: through an OpenVINO archive that the user names."""

from pathlib import Path
from typing import TYPE_CHECKING

from irforge.engine.action import Action, File
from irforge.errors import TaskError, Unavailable
from irforge.manifest.schema import TensorOptions
from irforge.steps.products import Artifact, Ir, Runner
from irforge.targets import myriad

if TYPE_CHECKING:
    from irforge.steps.job import Job

SUFFIX = ".blob"
PRECISIONS = ("FP32", "FP16")
PORTABLE = False

_LAST_RELEASE = {"HDDL": "2022.3", "FPGA": "2020.3", "MYRIAD": "2022.3"}
# Where the 2022 and the earlier archives keep each.
_PLACES = {
    "setupvars": ("setupvars.sh", "bin/setupvars.sh"),
    "compile_tool": (
        "tools/compile_tool/compile_tool",
        "deployment_tools/tools/compile_tool/compile_tool",
        "deployment_tools/inference_engine/lib/intel64/compile_tool",
    ),
}


class Options(TensorOptions):
    archive: str | None = None
    bitstream: str | None = None
    program_board: bool = False


def _sdk(job: "Job") -> tuple[dict[str, str], dict[str, File]]:
    """The archive's programs by path, and as inputs, so that another archive gives another key."""
    kind, given = job.target.device.kind, job.target.options.archive
    folder = job.locate(given, "targets") if given else None
    paths: dict[str, Path] = {}
    for name, places in _PLACES.items():
        if not folder or not (found := [folder / place for place in places if (folder / place).is_file()]):
            problem = f"{job.label(folder)} has no {places[0]}" if folder else f"{kind} is in no wheel"
            raise Unavailable(
                f"{problem}. Install OpenVINO {_LAST_RELEASE[kind]}'s archive, and name its folder: "
                f'[targets.{kind}] archive = "/opt/intel/openvino".'
            )
        paths[name] = found[0]
    files = {f"sdk/{name}": job.file(path, "targets") for name, path in paths.items()}
    if bitstream := getattr(job.target.options, "bitstream", None) or (kind == "FPGA" and job.model.table.bitstream):
        files["bitstream.aocx"] = job.file(job.locate(bitstream, "bitstream"), "bitstream")
    elif getattr(job.target.options, "program_board", False):
        raise TaskError("program_board needs a bitstream. Give one.", key="targets")
    return {name: str(path) for name, path in paths.items()}, files


def compile(job: "Job", ir: Ir) -> Artifact:
    folders, files = _sdk(job)
    lowered, planned = myriad.lower(job, ir)
    settings = myriad.settings(job)
    if job.target.device.kind == "MYRIAD":
        settings = {"MYRIAD_ENABLE_MX_BOOT": "NO"} | settings
    options = myriad.plugin_tensors(planned) | {"device": job.target.device.kind, "settings": settings}
    result = job.run(Action("devices.archive", "openvino", lowered | files, options, {}, folders=folders))
    blob, facts = result.file("model.blob", "the blob"), {"options": settings}
    if job.target.device.kind == "MYRIAD":
        from irforge.sources import blob_header

        if found := blob_header.facts_if_readable(job.build.engine.readable(blob)):
            facts["blob"] = myriad.summary(job, found, "The blob")
    return Artifact({".blob": blob}, planned, facts, lowered)


def runner(job: "Job", ir: Ir, artifact: Artifact) -> Runner:
    folders, files = _sdk(job)
    device = job.target.device.name
    options = {"device": device, "program_board": getattr(job.target.options, "program_board", False)}
    files |= {"model.blob": artifact.files[".blob"]}
    action = Action(
        "devices.archive", "openvino", files, options, {"CPU": job.host("CPU")}, device=device, folders=folders
    )
    return Runner(action, "device", "FP16", half_model=artifact.lowered)
