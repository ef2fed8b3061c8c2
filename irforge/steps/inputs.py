"""Joins what the manifest says of a model's inputs to what the IR has."""

import copy

from irforge.errors import TaskError, suggest
from irforge.manifest.schema import Input
from irforge.sources.blob_header import picture_layout
from irforge.steps.job import Job
from irforge.steps.products import Json

_CHANNELS = (1, 3, 4)


def find_tensor(tensors: list[Json], name: str, what: str, key: str) -> Json:
    for field in ("name", "aliases"):
        for tensor in tensors:
            if name in ([tensor["name"]] if field == "name" else tensor.get("aliases", ())):
                return tensor
    raise TaskError(f'The model has no {what} "{name}". {suggest(name, [t["name"] for t in tensors])}', key=key)


def declared(job: Job, signature: Json) -> dict[str, Input]:
    """The manifest's `inputs`, by the name that the IR uses."""
    items = job.model.table.inputs
    return {find_tensor(signature["inputs"], item.name, "input", "inputs")["name"]: item for item in items}


def _fits(layout: str | None, shape: list[int]) -> bool:
    return bool(layout and len(layout) == len(shape) and "C" in layout and shape[layout.index("C")] in _CHANNELS)


def with_manifest(job: Job, signature: Json) -> Json:
    """The signature with the layouts and the recurrent state that the manifest declares."""
    if not job.model.table.inputs:
        return signature
    signature = copy.deepcopy(signature)
    items = declared(job, signature)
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


def signature_of(tensors: Json) -> Json:
    """For a blob that came without an IR."""
    sides = {
        side: [
            {"name": t["name"], "shape": t["shape"], "type": t["precision"], "aliases": []}
            | {"layout": picture_layout(t) if t["layout"] == "NCHW" and picture_layout(t) else t["layout"]}
            for t in tensors[side]
        ]
        for side in ("inputs", "outputs")
    }
    return {**sides, "states": [], "context": [0, 0]}
