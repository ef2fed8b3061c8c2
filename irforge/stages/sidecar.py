"""The parts of the .json beside a blob that tell an application how to use it."""

import contextlib
from pathlib import Path
from typing import Any

import msgspec

from irforge.base.contracts import BuiltIn, Estimate, Ports, Signature
from irforge.base.files import hash_file
from irforge.engine.toolchains import table
from irforge.rules.context import Context
from irforge.rules.products import Artifact, Ir
from irforge.targets.myriad.blob.reading import with_memory_shape
from irforge.targets.myriad.contracts import BlobSummary, StageSummary
from irforge.targets.myriad.readers import estimate

Json = dict[str, Any]

_REPACKED = (".tar.xz", ".superblob", ".xml", ".bin")
"""These hold the blob's model over again."""
_COSTLIEST = 10


class _Hashes(msgspec.Struct):
    files: dict[str, str]


class _Counts(msgspec.Struct):
    shaves: int
    cmx_slices: int


class _Estimated(_Counts):
    estimate: Estimate


class _Named(msgspec.Struct):
    hashes: _Hashes
    blob: _Counts
    stage_layers: list[str]


def _preprocessing(steps: BuiltIn | None) -> Json | None:
    if not steps:
        return None
    given = {name: value for name in ("reverse_channels", "mean", "scale") if (value := steps.get(name))}
    formula = "reverse_channels(x)" if steps.get("reverse_channels") else "x"
    if steps.get("mean"):
        formula = f"({formula} - {steps['mean']})"
    if steps.get("scale"):
        formula = f"{formula} / {steps['scale']}"
    return {"order": list(given), "formula": formula, **given} if given else None


def _state(signature: Signature) -> Json | None:
    if not signature["states"]:
        return None
    left, right = signature["context"]
    how = (
        "Run one frame at a time. Start each utterance with every state input at zero. After each run, feed each "
        "state's output to its input, but keep feeding zeros for the first `hold` runs."
    )
    if left or right:
        how += (
            f" An output belongs to the frame fed {right} runs earlier. To match Kaldi at the edges, feed the first "
            f"frame {left} extra times and the last {right} extra times, and drop the first {left + right} outputs."
        )
    return {"carry": signature["states"], "frame_delay": right, "left_context": left, "how": how}


def interface(signature: Signature, tensors: Ports, *, built_in: bool) -> Json:
    key = "preprocessing" if built_in else "preprocessing_to_apply"
    steps = {tensor["name"]: tensor.get("preprocessing") for tensor in signature["inputs"]}
    return {
        "inputs": [
            with_memory_shape(t) | {"preprocessing": None} | {key: _preprocessing(steps.get(t["name"]))}
            for t in tensors["inputs"]
        ],
        "outputs": [with_memory_shape(tensor) for tensor in tensors["outputs"]],
        "state": _state(signature),
    }


def versions(ctx: Context) -> Json:
    return {
        name: {"interpreter": identity} if ctx.interpreter(name) else {"lock": identity, **table.locked_versions(name)}
        for name, identity in sorted(ctx.toolchains().items())
    }


def _work(summary: Any) -> Json:
    """A plug-in may have put anything there."""
    if not isinstance(summary, dict):
        return {}
    found = {name: summary.get(name) for name in ("stages", "multiply_adds", "bytes_moved")}
    found["memory"] = memory.get("total") if isinstance(memory := summary.get("memory"), dict) else None
    told: Json = {"work": {name: count for name, count in found.items() if isinstance(count, int)}}
    with contextlib.suppress(msgspec.ValidationError):
        own = msgspec.convert(summary, _Estimated)
        told |= {"estimate": own.estimate, "shaves": max(own.shaves, own.cmx_slices)}
    return told


def _archive(config: Json | None, labels: dict[int, str]) -> Json:
    """Return the labels, and what an NN Archive tells a camera to do, each setting by its name in words."""
    if not config:
        return {"labels": labels}
    stated = {
        f"{key} of {name}": value for name, steps in config["preprocessing"].items() for key, value in steps.items()
    }
    for place, head in enumerate(config["heads"], 1):
        settings = {"parser": head["parser"], **head["metadata"]}
        stated |= {key + f" of head {place}" * (place > 1): value for key, value in settings.items()}
    names = labels or dict(enumerate(map(str, stated.get("classes") or ())))
    return {"labels": names, "archive": {k: str(v) for k, v in stated.items() if v is not None and k != "classes"}}


def about(ir: Ir, artifact: Artifact, labels: dict[int, str]) -> Json:
    """The same in brief, for last-run.json. A target with no blob has this too."""
    steps = {tensor["name"]: _preprocessing(tensor.get("preprocessing")) for tensor in ir.signature["inputs"]}
    built_in = not artifact.is_source
    inputs = [
        {**port, "preprocessing": (own := steps.get(port["name"])) and own | {"built_in": built_in}}
        for port in artifact.tensors["inputs"]
    ]
    files = artifact.files or {name.removeprefix("model"): file for name, file in ir.files.items()}
    loaded = [file for suffix, file in files.items() if suffix not in _REPACKED] or list(files.values())
    described = _archive(artifact.facts.get("nn_archive"), labels)
    return {
        "interface": {**ir.signature, "inputs": inputs, "outputs": artifact.tensors["outputs"], **described},
        "size": sum(file.size for file in loaded),
        "files": {suffix: file.digest for suffix, file in files.items()},
        **_work(artifact.facts.get("blob")),
    }


def _layers_beside(path: Path, summary: BlobSummary) -> list[str]:
    """From the sidecar that lists this very file. Of a superblob's blobs, it describes only one."""
    try:
        beside = path.with_name(Path(path.name.removesuffix(".xz")).stem + ".json")
        found = msgspec.json.decode(beside.read_bytes(), type=_Named)
    except (OSError, ValueError, msgspec.MsgspecError):
        return []
    same = found.blob == _Counts(summary["shaves"], summary["cmx_slices"])
    return found.stage_layers if same and hash_file(path) in found.hashes.files.values() else []


def by_layer(path: Path, summary: BlobSummary, stages: list[StageSummary]) -> Json:
    """The stages of the blob in that file, each with its layer if irforge built it and its sidecar lies beside it."""
    if len(layers := _layers_beside(path, summary)) == len(stages):
        stages = [{**stage, "layer": layer} for stage, layer in zip(stages, layers, strict=True)]
    return {"costliest": estimate.costliest(stages)[:_COSTLIEST], "stages": stages}
