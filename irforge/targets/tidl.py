"""TI's deep-learning accelerators, through onnxruntime-tidl in an interpreter that the user names."""

from typing import TYPE_CHECKING, Annotated, Literal

from msgspec import Meta

from irforge.engine.action import Action
from irforge.errors import TaskError, Unavailable
from irforge.manifest.schema import NonNegative, Positive, TargetOptions
from irforge.steps.products import Artifact, Ir, Json, Runner
from irforge.targets import ort

if TYPE_CHECKING:
    from irforge.steps.job import Job

SUFFIX = ".onnx"
PRECISIONS = ("FP32", "FP16")
PORTABLE = False

_C_ONLY = "this field of TIDL_CreateParams can be set only from C. Remove it."
REFUSED = dict.fromkeys(
    [
        "visionParams", "net", "currLayersGroupId", "isInbufsPaded", "optimiseExtMem", "tracePtr", "udmaDrvObj",
        "pFxnLock", "pFxnUnLock", "TIDLGetPhysicalAddress", "TIDLVprintf", "TIDLWriteBinToFile", "TIDLReadBinFromFile",
        "TIDL_CustomLayerProcess", "computeControl", "forceNegativeTest",
    ],
    _C_ONLY,
)  # fmt: skip
REFUSED |= dict.fromkeys(
    ["traceDumpBaseName", "flowCtrl", "reservedCtrl"],
    "only the configuration files of TI's test bench take this; onnxruntime-tidl has no option for it. Remove it.",
)
# TIDL_CreateParams fields, under the names that TI's importer takes as provider options.
_IMPORT_FIELDS = {
    "quantRangeExpansionFactor": "quant_range_expansion_factor",
    "quantRangeUpdateFactor": "quant_range_update_factor",
    "debugTraceLevel": "debug_trace_level",
    "writeTraceLevel": "write_trace_level",
}
Level = Annotated[int, Meta(ge=0, le=6)]


class Options(TargetOptions):
    soc: str | None = None
    tensor_bits: Literal[8, 16, 32] = 8
    accuracy_level: Literal[0, 1, 9] = 1
    debug_level: Level = 0
    calibration_frames: Positive = 20
    deny_list: list[str] = []
    advanced_options: dict[str, str | int | float] = {}
    max_pre_empt_delay: NonNegative | None = None
    debugTraceLevel: Level | None = None
    maxPreEmptDelay: NonNegative | None = None
    quantRangeExpansionFactor: NonNegative | None = None
    quantRangeUpdateFactor: float | None = None
    writeTraceLevel: Annotated[int, Meta(ge=0, le=3)] | None = None


def _sdk(job: "Job") -> Json:
    from irforge import probes

    if not (interpreter := job.build.engine.toolchains.override("tidl")):
        raise Unavailable(
            "TIDL needs TI's onnxruntime-tidl, which is in no registry. Install edgeai-tidl-tools, then add "
            '[toolchains.tidl] python = "…" and env = { TIDL_TOOLS_PATH = "…", SOC = "…" }.'
        )
    tools = interpreter.env.get("TIDL_TOOLS_PATH")
    if tools:
        job.watch(f"folder:{tools}")
    return {
        "soc": job.target.options.soc and job.target.options.soc.lower(),
        "tools": tools and probes.folder_state(tools),
    }


def compile(job: "Job", ir: Ir) -> Artifact:
    from irforge.steps import samples

    own: Options = job.target.options
    sdk = _sdk(job)
    options, planned = ort.from_source(job, ir, [], [])
    if not (job.model.validate.data or samples.calibration_of(job).data):
        raise TaskError("TIDL quantises on real data. Give validate.data or calibration.", key="targets")
    data = samples.prepare(job, ir.signature, None, purpose="calibration", count=own.calibration_frames)
    settings: Json = {
        "tensor_bits": own.tensor_bits,
        "accuracy_level": own.accuracy_level,
        "debug_level": own.debug_level,
    }
    settings |= {f"advanced_options:{key}": value for key, value in own.advanced_options.items()}
    settings |= {"deny_list": ", ".join(own.deny_list)} if own.deny_list else {}
    settings |= {key: value for name, key in _IMPORT_FIELDS.items() if (value := getattr(own, name)) is not None}
    files = ir.source.files | samples.stream(data, "inputs", "the calibration data")
    result = job.run(Action("devices.tidl", "tidl", files, options | sdk | {"settings": settings}))
    outputs = {
        name.replace("artifacts/", "-artifacts/", 1).replace("model.onnx", ".onnx"): name for name in result.entry.files
    }
    stored = {suffix: result.file(name, "the TIDL artifacts") for suffix, name in outputs.items()}
    facts = {"options": settings | {"soc": sdk["soc"]}, "tensor_names": result.data["names"]}
    return Artifact(stored, planned, facts, is_source=True, calibrated_on=own.calibration_frames)


def runner(job: "Job", ir: Ir, artifact: Artifact) -> Runner:
    own: Options = job.target.options
    settings: Json = {"debug_level": own.debug_level}
    if (delay := own.max_pre_empt_delay if own.maxPreEmptDelay is None else own.maxPreEmptDelay) is not None:
        settings["max_pre_empt_delay"] = delay
    files = {"model.onnx" if suffix == ".onnx" else suffix[1:]: file for suffix, file in artifact.files.items()}
    options = _sdk(job) | {"settings": settings, "names": artifact.facts["tensor_names"]}
    action = Action("devices.tidl", "tidl", files, options, {"CPU": job.host("CPU")})
    return Runner(action, "proxy", "FP32" if own.tensor_bits == 32 else "INT8", ran_on="emulator")
