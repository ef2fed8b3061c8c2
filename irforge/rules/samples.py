"""Prepares the data that a model is run on."""

from pathlib import Path
from typing import cast

import msgspec

from irforge.base.contracts import (
    NARROW,
    SAMPLES,
    Fed,
    Ports,
    PreprocessingStep,
    Sampled,
    Sampling,
    Signature,
    Tensor,
)
from irforge.base.errors import TaskError
from irforge.engine.action import Action, File, Files, Result
from irforge.rules import annotations, inputs, limits, media
from irforge.rules.checker import running, steps
from irforge.rules.context import Context
from irforge.rules.frameworks.base import checked
from irforge.rules.products import Artifact, stream
from irforge.spec.manifest.model import Model, Variant
from irforge.spec.manifest.schema import Calibration, FileSpec, Input

_EXPECTED = (".npz", ".npy", ".ark")
_LABELS = (".json", ".yaml", ".yml", ".pbtxt", ".csv", ".tsv")


def calibration_of(model: Model) -> Calibration:
    given = model.table.calibration
    return given if isinstance(given, Calibration) else Calibration(data=given)


def as_labels(file: File) -> Files:
    """With its suffix, where that says how to read it."""
    suffix = Path(file.path or "").suffix.lower()
    return {f"labels{suffix}" if suffix in _LABELS else "labels": file}


def labels_file(ctx: Context, model: Model) -> Files:
    spec = model.table.labels
    return as_labels(checked(ctx, spec, "labels").file) if spec else {}


def preprocessing_of(model: Model) -> list[PreprocessingStep]:
    return cast(list[PreprocessingStep], msgspec.to_builtins(model.validate.preprocessing))


def for_pictures(ctx: Context, model: Model) -> list[PreprocessingStep]:
    """The preprocessing of pictures that are no part of the validation's data."""
    nearest, unknown = steps.preprocessing(ctx, model)
    if unknown:
        raise TaskError(
            f"Accuracy Checker's {unknown[0]} runs only on its own data set. Give validate.preprocessing for pictures.",
            key="validate.accuracy_checker",
        )
    return cast(list[PreprocessingStep], msgspec.to_builtins(nearest))


def _fed(tensor: Tensor, item: Input) -> Fed:
    if item.shape and len(item.shape) != len(tensor["shape"]) and item.type != "CONST_INPUT":
        message = f"inputs gives {tensor['name']} the shape {item.shape}, but it has {tensor['shape']}. Correct it."
        raise TaskError(message, key="inputs")
    return {
        **tensor,
        "role": item.type,
        "value": item.value,
        "given_shape": item.shape,
        "range": list(item.range) if item.range else None,
        "precision": item.precision,
        "taken_as": None,
    }


def _request(model: Model, signature: Signature, tensors: Ports | None = None) -> Sampling:
    """For all the samples, as they are."""
    items = inputs.declared(model, signature)
    taken = {tensor["name"]: tensor["precision"] for tensor in tensors["inputs"]} if tensors else {}
    fed = [_fed(tensor, items.get(tensor["name"]) or Input(name="")) for tensor in signature["inputs"]]
    for tensor in fed:
        if taken.get(tensor["name"]) in NARROW:
            tensor["taken_as"] = taken[tensor["name"]]
        if any(state["input"] == tensor["name"] for state in signature["states"]):
            tensor["role"] = "LSTM_INPUT"
    return {
        "inputs": fed,
        "outputs": [_fed(tensor, Input(name="")) for tensor in signature["outputs"]],
        "states": signature["states"],
        "preprocessing": preprocessing_of(model),
        "samples": None,
        "hop": model.validate.hop,
        "sample_rate": model.validate.sample_rate,
        "allow_reshape_input": False,
        "split": None,
        "annotation": None,
        "unread": [],
    }


def _run(ctx: Context, files: Files, request: Sampling) -> Result[Sampled]:
    masks = request["annotation"] is not None and request["annotation"]["wanted"] == "masks"
    return ctx.run(Action.of(SAMPLES, media.toolchain(files, libraries=masks), files, request))


def _data(ctx: Context, spec: FileSpec, key: str, request: Sampling, answers: list[Path]) -> Files:
    """Expected outputs and annotations may lie in the data's folder, and are then no samples."""
    path = ctx.locate(spec, key)
    found = ctx.tree(path, key, (*media.READ, *media.UNREAD))
    apart = {name for answer in answers if answer != path for name in _below(found, path, answer)}
    apart |= annotations.masks_beside(list(found)) if any(path.is_relative_to(answer) for answer in answers) else set()
    found = {name: file for name, file in found.items() if name not in apart} or found
    request["unread"] = [name for name in found if name.lower().endswith(media.UNREAD) and path.is_dir()]
    if not (files := {f"data/{name}": found[name] for name in found.keys() - set(request["unread"])}):
        only = f" irforge does not read such files as {request['unread'][0]}." if found else ""
        raise TaskError(f"{ctx.label(path)} holds no {', '.join(media.READ)} file.{only} Check the path.", key=key)
    return dict(sorted(files.items()))


def _below(files: Files, folder: Path, inner: Path) -> list[str]:
    if not inner.is_relative_to(folder):
        return []
    prefix = f"{inner.relative_to(folder).as_posix()}/"
    return [name for name in files if f"{name}/".startswith(prefix)]


def _validation_data(ctx: Context, model: Model, data: FileSpec, request: Sampling) -> Files:
    specs = {"validate.expected": model.validate.expected, "validate.annotation": model.validate.annotation}
    answers = [ctx.locate(spec, key) for key, spec in specs.items() if spec]
    return _data(ctx, data, "validate.data", request, answers)


def _answers(ctx: Context, model: Model, data: FileSpec, request: Sampling) -> Files:
    files: Files = {}
    if spec := model.validate.expected:
        path = ctx.locate(spec, key := "validate.expected")
        if not (files := {f"expected/{name}": file for name, file in ctx.tree(path, key, _EXPECTED).items()}):
            raise TaskError(f"{ctx.label(path)} holds no {', '.join(_EXPECTED)} file. Check the path.", key=key)
    if spec := model.validate.annotation:
        paths = ctx.locate(spec, "validate.annotation"), ctx.locate(data, "validate.data")
        request["annotation"], chosen = annotations.choose(ctx, model, *paths)
        files |= chosen | labels_file(ctx, model)
    return files


def calibration_run(ctx: Context, model: Model, signature: Signature, count: int) -> Result[Sampled]:
    limits.check_data(ctx, model)
    request, files = _request(model, signature), {}
    if own := calibration_of(model).data:
        request["samples"], files = count, _data(ctx, own, "calibration", request, [])
        if any(name.lower().endswith(media.PICTURES) for name in files):
            request["preprocessing"] = for_pictures(ctx, model)
    elif checker := running.of(ctx, model, signature):
        ctx.note("The calibration samples are among those that Accuracy Checker scores. Give calibration for others.")
        return cast(Result[Sampled], checker.prepare(count))
    elif shared := model.validate.data:
        request["split"] = {"part": "calibration", "count": count}
        files = _validation_data(ctx, model, shared, request)
    elif model.validate.accuracy_checker:
        raise TaskError("Quantising needs real data, and the data set is absent. Give calibration.", key="precisions")
    return _run(ctx, files, request)


def for_calibration(ctx: Context, model: Model, signature: Signature, count: int) -> Files:
    """The stream of inputs that a quantiser gets."""
    return stream(calibration_run(ctx, model, signature, count), "inputs", "the calibration data")


def for_the_gate(
    ctx: Context, variant: Variant, signature: Signature, artifact: Artifact, *, reshape: bool
) -> Result[Sampled]:
    """Without the samples that the artifact was calibrated on."""
    model, calibration = variant.model, calibration_of(variant.model)
    limits.check_data(ctx, model)
    limits.check_validation(ctx, model, signature)
    request, files = _request(model, signature, artifact.tensors), {}
    request["samples"], request["allow_reshape_input"] = model.validate.samples, reshape
    if data := model.validate.data:
        files = _validation_data(ctx, model, data, request) | _answers(ctx, model, data, request)
        quantised_here = variant.precision == "INT8" and "INT8" not in model.table.irs
        count = artifact.calibrated_on or (calibration.samples if quantised_here else None)
        if count and not calibration.data:
            request["split"] = {"part": "gate", "count": count}
    return _run(ctx, files, request)


def of_pictures(
    ctx: Context,
    model: Model,
    signature: Signature,
    tensors: Ports,
    pictures: list[Path],
    preprocessing: list[PreprocessingStep],
) -> Result[Sampled]:
    files = {f"data/{index:06}{path.suffix.lower()}": ctx.file(path, "") for index, path in enumerate(pictures)}
    request: Sampling = {**_request(model, signature, tensors), "preprocessing": preprocessing}
    return _run(ctx, files, request)
