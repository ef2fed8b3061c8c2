"""Prepares the data that a model is run on."""

from pathlib import Path

import msgspec

from irforge.base.contracts import NARROW, SAMPLES, Fed, Ports, PreprocessingStep, Sampled, Sampling, Signature, Tensor
from irforge.base.errors import TaskError
from irforge.engine.action import Action, Files, Result
from irforge.rules import inputs
from irforge.rules.context import Context
from irforge.rules.frameworks.base import checked
from irforge.rules.products import Artifact, stream
from irforge.spec.manifest.model import Model, Variant
from irforge.spec.manifest.schema import Calibration, FileSpec, Input

_IMAGES = (".png", ".jpg", ".jpeg", ".bmp", ".ppm", ".pgm", ".tif", ".tiff", ".webp")
DATA_SUFFIXES = (*_IMAGES, ".wav", ".npy", ".npz", ".ark")
_ANSWERS = {"expected": (".npz", ".npy", ".ark"), "annotation": (".xml", ".npy", *_IMAGES)}


def calibration_of(model: Model) -> Calibration:
    given = model.table.calibration
    return given if isinstance(given, Calibration) else Calibration(data=given)


def labels_file(ctx: Context, model: Model) -> Files:
    spec = model.table.labels
    return {"labels": checked(ctx, spec, "labels").file} if spec else {}


def preprocessing_of(model: Model) -> list[PreprocessingStep]:
    steps: list[PreprocessingStep] = msgspec.to_builtins(model.validate.preprocessing)
    return steps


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
        "allow_reshape_input": False,
        "split": None,
    }


def _tree(ctx: Context, spec: FileSpec, key: str, folder: str, suffixes: tuple[str, ...]) -> Files:
    path = ctx.locate(spec, key)
    if not (files := ctx.tree(path, key, suffixes)):
        raise TaskError(f"{ctx.label(path)} holds no {', '.join(suffixes)} file. Check the path.", key=key)
    return {f"{folder}/{name}": file for name, file in files.items()}


def _validation_data(ctx: Context, model: Model, data: FileSpec, *, with_answers: bool) -> Files:
    """Expected outputs and annotations may lie in the data's folder, and are then no samples."""
    folder = ctx.locate(data, "validate.data")
    answers: Files = {}
    for name, suffixes in _ANSWERS.items():
        key, spec = f"validate.{name}", getattr(model.validate, name)
        if spec and (with_answers or ctx.locate(spec, key).is_relative_to(folder)):
            answers |= _tree(ctx, spec, key, name, suffixes)
    files, apart = _tree(ctx, data, "validate.data", "data", DATA_SUFFIXES), {file.path for file in answers.values()}
    files = {name: file for name, file in files.items() if file.path not in apart} or files
    if not with_answers:
        return files
    return files | answers | (labels_file(ctx, model) if model.validate.annotation else {})


def calibration_run(ctx: Context, model: Model, signature: Signature, count: int) -> Result[Sampled]:
    request, files = _request(model, signature), {}
    if own := calibration_of(model).data:
        request["samples"], files = count, _tree(ctx, own, "calibration", "data", DATA_SUFFIXES)
    elif shared := model.validate.data:
        request["split"] = {"part": "calibration", "count": count}
        files = _validation_data(ctx, model, shared, with_answers=False)
    return ctx.run(Action.of(SAMPLES, "openvino", files, request))


def for_calibration(ctx: Context, model: Model, signature: Signature, count: int) -> Files:
    """The stream of inputs that a quantiser gets."""
    return stream(calibration_run(ctx, model, signature, count), "inputs", "the calibration data")


def for_the_gate(
    ctx: Context, variant: Variant, signature: Signature, artifact: Artifact, *, reshape: bool
) -> Result[Sampled]:
    """Without the samples that the artifact was calibrated on."""
    model, calibration = variant.model, calibration_of(variant.model)
    request, files = _request(model, signature, artifact.tensors), {}
    request["samples"], request["allow_reshape_input"] = model.validate.samples, reshape
    if data := model.validate.data:
        files = _validation_data(ctx, model, data, with_answers=True)
        count = artifact.calibrated_on or (calibration.samples if variant.precision == "INT8" else None)
        if count and not calibration.data:
            request["split"] = {"part": "gate", "count": count}
    return ctx.run(Action.of(SAMPLES, "openvino", files, request))


def of_pictures(
    ctx: Context,
    model: Model,
    signature: Signature,
    tensors: Ports,
    pictures: list[Path],
    steps: list[PreprocessingStep],
) -> Result[Sampled]:
    files = {f"data/{index:06}{path.suffix.lower()}": ctx.file(path, "") for index, path in enumerate(pictures)}
    request: Sampling = {**_request(model, signature, tensors), "preprocessing": steps}
    return ctx.run(Action.of(SAMPLES, "openvino", files, request))
