"""Joins what the manifest says of a model's inputs to what the IR has."""

import copy

from irforge.base.errors import TaskError, suggest
from irforge.converters.contracts import Port, Ports, Signature, Tensor
from irforge.spec.manifest.model import Model
from irforge.spec.manifest.schema import Input

FLOATS = ("FP32", "FP16", "FP64", "BF16")
_CHANNELS = (1, 3, 4)


def is_image(tensor: Tensor) -> bool:
    layout, shape = tensor["layout"] or "", tensor["shape"]
    return set("CHW") <= set(layout) and shape[layout.index("C")] in _CHANNELS and tensor["type"] in (*FLOATS, "U8")


def find_tensor(tensors: list[Tensor], name: str, what: str, key: str) -> Tensor:
    named = [t for t in tensors if name == t["name"]] or [t for t in tensors if name in t["aliases"]]
    if not named:
        raise TaskError(f'The model has no {what} "{name}". {suggest(name, [t["name"] for t in tensors])}', key=key)
    return named[0]


def _by_name(items: list[Input], signature: Signature) -> dict[str, Input]:
    return {find_tensor(signature["inputs"], item.name, "input", "inputs")["name"]: item for item in items}


def declared(model: Model, signature: Signature) -> dict[str, Input]:
    """Return the manifest's `inputs`, by the name that the IR uses."""
    return _by_name(model.table.inputs, signature)


def _fits(layout: str | None, shape: list[int]) -> bool:
    return bool(layout and len(layout) == len(shape) and "C" in layout and shape[layout.index("C")] in _CHANNELS)


def with_manifest(model: Model, signature: Signature) -> Signature:
    """Return the signature with the layouts and the recurrent state that the manifest declares."""
    return with_items(model.table.inputs, signature)


def with_items(given: list[Input], signature: Signature) -> Signature:
    if not given:
        return signature
    signature = copy.deepcopy(signature)
    items = _by_name(given, signature)
    for tensor in signature["inputs"]:
        if not (item := items.get(tensor["name"])):
            continue
        # A layout that cannot be the model's (NHWC for [1,3,32,32]) describes the data, whose shape shows it anyway.
        plausible = _fits(item.layout, tensor["shape"]) or not _fits(tensor["layout"], tensor["shape"])
        if item.layout and len(item.layout) == len(tensor["shape"]) and plausible:
            tensor["layout"] = item.layout
        if item.type == "LSTM_INPUT" and not any(state["input"] == tensor["name"] for state in signature["states"]):
            output = find_tensor(signature["outputs"], str(item.value), "output", "inputs")
            signature["states"].append({"input": tensor["name"], "output": output["name"], "hold": 0})
    return signature


def picture_layout(shape: list[int]) -> str | None:
    """Return how a tensor holds a picture, if it can. A blob calls any four axes NCHW, even if its model has NHWC."""
    layouts = {3: ("CHW", "HWC"), 4: ("NCHW", "NHWC")}.get(len(shape), ())
    return next((layout for layout in layouts if shape[layout.index("C")] in _CHANNELS), None)


def signature_of(tensors: Ports) -> Signature:
    """Return the signature of a blob that came without an IR."""

    def described(port: Port) -> Tensor:
        layout = picture_layout(port["shape"]) or "NCHW" if port["layout"] == "NCHW" else port["layout"]
        return Tensor(name=port["name"], shape=port["shape"], type=port["precision"], aliases=[], layout=layout)

    inputs, outputs = list(map(described, tensors["inputs"])), list(map(described, tensors["outputs"]))
    return {"inputs": inputs, "outputs": outputs, "states": [], "context": [0, 0]}
