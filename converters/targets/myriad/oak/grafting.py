"""Give a YOLO the head that DepthAI decodes.

It takes the last convolutions before the output, and tries each way in which YOLO's versions decode them. One is
accepted only if it gives what the model's own tail gives, on random values.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from ....contracts import Signature, Tensor
from ....graphs import inference, signature
from ....graphs.api import Model, Node, Output, kind_of, ops, ov, redirect, shape_of
from ....runtime.streams import Feed
from ..contracts import GRAFT, Grafted, Grafting, YoloHead
from . import restoring

_STRIDES = (4, 8, 16, 32, 64, 128)
_MOST_LAYERS = 400
_TABLES: tuple[Any, ...] = ("columns", "corners", "rows", "best")


_VISIBLE = 10.0
"""The logit that a point gets if the model gives it no visibility."""


def _shaped(value: Output | Node, *shape: int) -> Node:
    return ops.reshape(value, np.array(shape, np.int64), False)


def _distances(box: Output, bins: int) -> Output | Node:
    """Return each side's mean, as a convolution over its softmax."""
    _, _, rows, columns = shape_of(box) or []
    if bins == 1:
        return box
    shares = _shaped(ops.softmax(_shaped(box, 1, 4, bins, rows * columns), 2), 1, 4 * bins, rows, columns)
    weights = np.kron(np.eye(4), np.arange(bins)).astype(np.float32)[..., None, None]
    return ops.convolution(shares, weights, [1, 1], [0, 0], [0, 0], [1, 1])


def _points(raw: Output, head: YoloHead, stride: int) -> Node:
    """Return the points in pixels, with the visibility as a logit."""
    places, count, gain = restoring.cells(head, stride), head["points"], head["point_gain"]
    values = _shaped(raw, 1, count, head["point_values"], places.shape[1])
    if head["point_values"] == 2:
        values = ops.concat([values, ops.constant(np.full((1, count, 1, places.shape[1]), _VISIBLE, np.float32))], 2)
    factors = np.array([gain * stride, gain * stride, 1], np.float32).reshape(1, 1, 3, 1)
    origins = np.concatenate([(places + (0.5 if gain == 1 else 0)) * stride, np.zeros_like(places[:1])])
    return _shaped(ops.add(ops.multiply(values, factors), origins[None, None].astype(np.float32)), 1, 3 * count, -1)


def _built(scales: list[list[Output]], head: YoloHead) -> dict[str, Node | Output]:
    """A scale has its boxes, its classes and any masks or points in turn, or with anchors all in one."""
    detections, others = restoring.names(head)
    outputs: dict[str, Node | Output] = {}
    for name, branches in zip(detections, scales):
        if head["anchors"]:
            outputs[name] = ops.sigmoid(branches[0])
            continue
        scores = ops.sigmoid(branches[1])
        best = ops.reduce_max(scores, np.array([1], np.int64), True)
        outputs[name] = ops.concat([_distances(branches[0], head["bins"]), best, scores], 1)
    for name, branches, stride in zip(others, scales, head["strides"]):
        outputs[name] = _points(branches[2], head, stride) if head["points"] else branches[2]
    return outputs


def _is_convolution(value: Output) -> bool:
    biased = kind_of(value) == "Add"
    return kind_of(value.get_node().input_value(0) if biased else value) == "Convolution"


def _last_convolutions(end: Output, size: list[int]) -> dict[int, list[Output]]:
    """Return the last convolutions by stride. All scales have one order, as the tail joins them by branch."""
    grids = {(size[0] // stride, size[1] // stride): stride for stride in _STRIDES}
    by_stride: dict[int, list[Output]] = {}
    seen, pending = set[str](), [end]
    while pending and len(seen) < _MOST_LAYERS:
        node = (value := pending.pop()).get_node()
        if node.get_name() in seen or node.get_type_name() == "ShapeOf":
            continue
        seen.add(node.get_name())
        if (stride := grids.get(tuple(shape_of(value) or ())[2:])) and _is_convolution(value):  # type: ignore[arg-type]
            by_stride.setdefault(stride, []).append(value)
        else:
            pending += reversed(node.input_values())
    return {} if pending else dict(sorted(by_stride.items()))


def _run(outputs: dict[str, Any], parameters: list[Any], values: list[Any]) -> Feed:
    model = ov.Model([ops.result(value) for value in outputs.values()], parameters)
    compiled = inference.new_core().compile_model(model, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    return dict(zip(outputs, compiled(values).to_tuple()))


class _Tail:
    """A tail is a copy of the model that starts at its last convolutions."""

    def __init__(self, model: Model, name: str, size: list[int]) -> None:
        model = model.clone()
        self._end = inference.results(model, [name])[name]
        self._model, self.shape = model, shape_of(self._end) or []
        by_stride = _last_convolutions(self._end, size)
        self.strides, self.scales = list(by_stride), [list(map(self._opened, scale)) for scale in by_stride.values()]
        self.parameters = [value.get_node() for scale in self.scales for value in scale]
        self._end = inference.results(model, [name])[name]

    @staticmethod
    def _opened(value: Output) -> Output:
        redirect(value, start := ops.parameter(shape_of(value), np.float32))
        return start.output(0)

    def __call__(self, values: list[Any]) -> Any:
        inputs = self._model.get_parameters()
        unread = [np.zeros(parameter.shape, parameter.get_element_type().to_dtype()) for parameter in inputs]
        return _run({"": self._end}, self.parameters + inputs, values + unread)[""]


def _anchors(tail: _Tail) -> list[list[list[float]]] | None:
    """Read the anchors off the tail: a logit of 0 gives a box the size of its anchor."""
    counts = [(shape_of(scale[0]) or [])[1] // tail.shape[2] for scale in tail.scales]
    cells = [int(np.prod((shape_of(scale[0]) or [])[2:])) for scale in tail.scales]
    if tail.shape[2] < 6 or int(np.dot(counts, cells)) != tail.shape[1]:
        return None
    sizes = (
        tail([np.zeros(parameter.shape, np.float32) for parameter in tail.parameters])[0, :, 2:4].round(3).astype(float)
    )
    parts = np.split(sizes, np.cumsum(np.multiply(counts, cells))[:-1])
    return [part[::step].round(3).tolist() for part, step in zip(parts, cells)]


def _forms(tail: _Tail, plain: YoloHead) -> Iterator[tuple[tuple[int, ...], YoloHead]]:
    """Yield the heads that might fit, each with the order of the branches that it supposes."""
    widths = [[(shape_of(value) or [])[1] for value in scale] for scale in tail.scales]
    if len(widths) < 2 or any(scale != widths[0] for scale in widths) or len(widths[0]) > 3:
        return
    if len(widths[0]) == 1:
        if (anchors := _anchors(tail)) and not plain["prototypes"]:
            yield (0,), {**plain, "classes": tail.shape[2] - 5, "anchors": anchors, "table": "rows"}
        return
    for order, table in itertools.product(itertools.permutations(range(len(widths[0]))), _TABLES):
        box, classes, more = [*(widths[0][index] for index in order), 0][:3]
        head: YoloHead = {**plain, "classes": classes, "bins": box // 4, "table": table}
        width = more + {"rows": classes + 5, "best": 6}.get(table, classes + 4)
        if box % 4 or tail.shape[2 if table in ("rows", "best") else 1] != width:
            continue
        if plain["prototypes"] or not more:
            yield order, {**head, "masks": more}
        for values, gain in itertools.product((3, 2), (2, 1)) if more and not plain["prototypes"] else ():
            if not more % values:
                yield order, {**head, "points": more // values, "point_values": values, "point_gain": gain}


def _matching_head(model: Model, plain: YoloHead) -> tuple[tuple[int, ...], YoloHead] | None:
    tail, random = _Tail(model, plain["output"], plain["size"]), np.random.default_rng(0)
    values, wanted = [random.normal(0, 2, parameter.shape).astype(np.float32) for parameter in tail.parameters], None
    for order, head in _forms(tail, {**plain, "strides": tail.strides, "rows": tail.shape[1]}):
        wanted = tail(values) if wanted is None else wanted
        built = _built([[scale[index] for index in order] for scale in tail.scales], head)
        got = restoring.restored(_run(built, tail.parameters, values), {**head, "prototypes": None})[head["output"]]
        least = 0.98 if head["table"] == "best" else 0.99999  # Scores that tie may swap two of the best rows.
        if got.shape == wanted.shape and np.isclose(got, wanted, 1e-3, 1e-2).mean() > least:
            return order, head
    return None


def _plain(model: Model, described: Signature) -> YoloHead | None:
    """Start a head, if the model takes one picture and gives a table, and perhaps the prototypes of masks."""
    ends = inference.results(model, [tensor["name"] for tensor in described["outputs"]])
    shapes = {name: shape_of(value) or [] for name, value in ends.items()}
    tables, maps = (
        [name for name, shape in shapes.items() if len(shape) == rank and shape[0] == 1 and -1 not in shape]
        for rank in (3, 4)
    )
    layout = described["inputs"][0]["layout"] or ""
    one_picture = len(described["inputs"]) == 1 and sorted(layout) == sorted("NCHW")
    if not one_picture or len(tables) != 1 or len(shapes) != 1 + len(maps[:1]):
        return None
    return {
        "size": [(shape_of(model.input()) or [])[layout.index(axis)] for axis in "HW"],
        "strides": [],
        "classes": 0,
        "bins": 1,
        "anchors": None,
        "table": "columns",
        "rows": 0,
        "masks": 0,
        "points": 0,
        "point_values": 3,
        "point_gain": 2,
        "output": tables[0],
        "prototypes": maps[0] if maps else None,
    }


@GRAFT.serve
def run(options: Grafting) -> Grafted:
    model, described = inference.read(), options["signature"]
    try:
        inference.reshape(model, options["shapes"])
    except RuntimeError:  # Lowering says why.
        return {"head": None, "signature": described}
    if not (plain := _plain(model, described)) or not (match := _matching_head(model, plain)):
        return {"head": None, "signature": described}
    order, head = match
    ends = inference.results(model, [tensor["name"] for tensor in described["outputs"]])
    scales = _last_convolutions(ends[head["output"]], head["size"]).values()
    outputs = _built([[scale[index] for index in order] for scale in scales], head)
    outputs |= {restoring.PROTOTYPES: ends[head["prototypes"]]} if head["prototypes"] else {}
    grafted = ov.Model([ops.result(value) for value in outputs.values()], model.get_parameters(), "model")
    tensors = []
    for name, port in zip(outputs, grafted.outputs):
        port.get_tensor().set_names({name})
        shape = shape_of(port) or []
        tensors.append(
            Tensor(name=name, aliases=[], shape=shape, type="FP32", layout="NCHW" if len(shape) == 4 else None)
        )
    signature.refuse_if_misread(model)
    signature.number_generated_names(grafted)
    signature.save(grafted)
    return {"head": head, "signature": {**described, "outputs": tensors}}
