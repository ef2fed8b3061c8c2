"""TI's deep-learning accelerators, through onnxruntime-tidl in an interpreter that the user names."""

from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta

from irforge.base.contracts import TIDL_COMPILE, TIDL_RUN, Tidl, TidlCompilation, TidlRun
from irforge.base.errors import TaskError, Unavailable
from irforge.engine.action import Action, tree_digest
from irforge.rules import samples
from irforge.rules.context import Context
from irforge.rules.products import Artifact, Ir, Runner
from irforge.rules.targets import ort
from irforge.rules.targets.base import Family
from irforge.spec.manifest.model import Deployment
from irforge.spec.manifest.schema import TargetOptions
from irforge.spec.manifest.values import NonNegative, Positive

_C_ONLY = "this field of TIDL_CreateParams can be set only from C. Remove it."
_REFUSED = dict.fromkeys(
    [
        "visionParams", "net", "currLayersGroupId", "isInbufsPaded", "optimiseExtMem", "tracePtr", "udmaDrvObj",
        "pFxnLock", "pFxnUnLock", "TIDLGetPhysicalAddress", "TIDLVprintf", "TIDLWriteBinToFile", "TIDLReadBinFromFile",
        "TIDL_CustomLayerProcess", "computeControl", "forceNegativeTest",
    ],
    _C_ONLY,
)  # fmt: skip
_REFUSED |= dict.fromkeys(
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


def _sdk(ctx: Context, variant: Deployment) -> Tidl:
    if not (interpreter := ctx.interpreter("tidl")):
        raise Unavailable(
            "TIDL needs TI's onnxruntime-tidl, which is in no registry. Install edgeai-tidl-tools, then add "
            '[toolchains.tidl] python = "…" and env = { TIDL_TOOLS_PATH = "…", SOC = "…" }.'
        )
    folder, soc = Path(interpreter.env.get("TIDL_TOOLS_PATH", "")), variant.target.options.soc
    tools = tree_digest(ctx.tree(folder, "targets")) if folder.name and ctx.exists(folder) else None
    return {"soc": soc and soc.lower(), "tools": tools, "settings": {}}


def compile(ctx: Context, variant: Deployment, ir: Ir) -> Artifact:
    own: Options = variant.target.options
    sdk = _sdk(ctx, variant)
    options, planned = ort.from_source(ctx, variant, ir, [], [])
    if not (variant.model.validate.has_data or samples.calibration_of(variant.model).data):
        raise TaskError("TIDL quantises on real data. Give validate.data or calibration.", key="targets")
    data = samples.for_calibration(ctx, variant.model, ir.signature, own.calibration_frames)
    settings: dict[str, Any] = {
        "tensor_bits": own.tensor_bits,
        "accuracy_level": own.accuracy_level,
        "debug_level": own.debug_level,
    }
    settings |= {f"advanced_options:{key}": value for key, value in own.advanced_options.items()}
    settings |= {"deny_list": ", ".join(own.deny_list)} if own.deny_list else {}
    settings |= {key: value for name, key in _IMPORT_FIELDS.items() if (value := getattr(own, name)) is not None}
    request: TidlCompilation = {**options, **sdk, "settings": settings}
    result = ctx.run(Action.of(TIDL_COMPILE, "tidl", ir.source.files | data, request))
    outputs = {
        name.replace("artifacts/", "-artifacts/", 1).replace("model.onnx", ".onnx"): name for name in result.entry.files
    }
    stored = {suffix: result.file(name, "the TIDL artifacts") for suffix, name in outputs.items()}
    facts = {"options": settings | {"soc": sdk["soc"]}, "tensor_names": result.data}
    return Artifact(stored, planned, facts, is_source=True, calibrated_on=own.calibration_frames)


def runner(ctx: Context, variant: Deployment, ir: Ir, artifact: Artifact) -> Runner:
    own: Options = variant.target.options
    settings: dict[str, Any] = {"debug_level": own.debug_level}
    if (delay := own.max_pre_empt_delay if own.maxPreEmptDelay is None else own.maxPreEmptDelay) is not None:
        settings["max_pre_empt_delay"] = delay
    files = {"model.onnx" if suffix == ".onnx" else suffix[1:]: file for suffix, file in artifact.files.items()}
    request: TidlRun = {**_sdk(ctx, variant), "settings": settings, "names": artifact.facts["tensor_names"]}
    action = Action.of(TIDL_RUN, "tidl", files, request, host={"CPU": ctx.host("CPU")})
    return Runner(action, "proxy", "FP32" if own.tensor_bits == 32 else "INT8", ran_on="emulator")


FAMILY = Family(Options, compile, runner, suffix=".onnx", refused=_REFUSED)
