"""HDDL, FPGA and MYRIAD 2022.x, which are in no wheel: through an OpenVINO archive that the user names."""

import contextlib
from pathlib import Path

from irforge.base.contracts import ARCHIVE_COMPILE, ARCHIVE_RUN, ArchiveCompilation, ArchiveRun
from irforge.base.errors import TaskError, Unavailable
from irforge.engine.action import Action, Files, tree_digest
from irforge.rules.context import Context
from irforge.rules.products import Artifact, Ir, Runner
from irforge.rules.targets import myriad_lowering
from irforge.rules.targets.base import Family
from irforge.spec.manifest.model import Deployment
from irforge.spec.manifest.schema import TensorOptions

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
_CODE = (".so", ".mvcmd", ".xml", ".sh", ".py", ".aocx", ".json", ".config")
"""Its libraries, firmware, scripts and settings."""


class Options(TensorOptions):
    archive: str | None = None
    bitstream: str | None = None
    program_board: bool = False


def _sdk(ctx: Context, variant: Deployment) -> tuple[dict[str, str], str, Files]:
    """The archive's programs by path, the hash of those and of its libraries, and any bitstream."""
    kind, given = variant.target.device.kind, variant.target.options.archive
    folder = ctx.locate(given, "targets") if given else None
    paths: dict[str, Path] = {}
    for name, places in _PLACES.items():
        if not folder or not (found := [folder / place for place in places if (folder / place).is_file()]):
            problem = f"{ctx.label(folder)} has no {places[0]}" if folder else f"{kind} is in no wheel"
            raise Unavailable(
                f"{problem}. Install OpenVINO {_LAST_RELEASE[kind]}'s archive, and name its folder: "
                f'[targets.{kind}] archive = "/opt/intel/openvino".'
            )
        paths[name] = found[0]
    assert folder
    content = ctx.tree(folder, "targets", _CODE) | {"compile_tool": ctx.file(paths["compile_tool"], "targets")}
    files: Files = {}
    if bitstream := getattr(variant.target.options, "bitstream", None) or (
        kind == "FPGA" and variant.model.table.bitstream
    ):
        files["bitstream.aocx"] = ctx.file(ctx.locate(bitstream, "bitstream"), "bitstream")
    elif getattr(variant.target.options, "program_board", False):
        raise TaskError("program_board needs a bitstream. Give one.", key="targets")
    return {name: str(path) for name, path in paths.items()}, tree_digest(content), files


def compile(ctx: Context, variant: Deployment, ir: Ir) -> Artifact:
    from irforge.rules.sources import blob_header

    (folders, sdk, files), kind = _sdk(ctx, variant), variant.target.device.kind
    lowered, planned = myriad_lowering.lower(ctx, variant, ir)
    settings = ({"MYRIAD_ENABLE_MX_BOOT": "NO"} if kind == "MYRIAD" else {}) | myriad_lowering.settings(variant)
    request: ArchiveCompilation = {**myriad_lowering.compilation(planned, settings), "device": kind, "sdk": sdk}
    result = ctx.run(Action.of(ARCHIVE_COMPILE, "openvino", lowered | files, request, host={}, folders=folders))
    blob, found = result.file("model.blob", "the blob"), None
    if kind == "MYRIAD":
        with contextlib.suppress(TaskError):  # An early archive writes an earlier version.
            found = blob_header.facts(ctx.readable(blob), "")[0]
    facts = {"blob": myriad_lowering.summary(ctx, found, "The blob")} if found else {}
    return Artifact({".blob": blob}, planned, {"options": settings, **facts}, lowered)


def runner(ctx: Context, variant: Deployment, ir: Ir, artifact: Artifact) -> Runner:
    (folders, sdk, files), device = _sdk(ctx, variant), variant.target.device.name
    request = ArchiveRun(device=device, sdk=sdk, program_board=getattr(variant.target.options, "program_board", False))
    files |= {"model.blob": artifact.files[".blob"]}
    host = {"CPU": ctx.host("CPU")}
    action = Action.of(ARCHIVE_RUN, "openvino", files, request, host=host, device=device, folders=folders)
    return Runner(action, "device", "FP16", half_model=artifact.lowered)


FAMILY = Family(Options, compile, runner)
