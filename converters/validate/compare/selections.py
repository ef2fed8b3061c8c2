"""Finds the outputs whose rows are what a layer has kept of many candidates, in an order that rounding can change."""

from __future__ import annotations

from typing import NamedTuple

from ...graphs.api import Model, Node, Output, nodes_of, shape_of
from . import graph
from .contracts import Selection
from .graph import COMPARING, WEIGHTED, Constants

_SUPPRESSING = frozenset(
    """
    DetectionOutput ExperimentalDetectronDetectionOutput ExperimentalDetectronGenerateProposalsSingleImage
    GenerateProposals MatrixNms MulticlassNms NMSRotated NonMaxSuppression Proposal
    """.split()
)
_SELECTING = _SUPPRESSING | {"TopK", "NonZero", "ExperimentalDetectronTopKROIs"}
_GATHERING = ("Gather", "GatherElements", "GatherND")
_OVERLAPS = ("nms_threshold", "iou_threshold", "nms_thresh")
_THRESHOLDS = ("confidence_threshold", "score_threshold")
USUAL_OVERLAP = 0.3
"""The overlap that is assumed for a layer that does not show its own."""


class _Selector(NamedTuple):
    place: int
    rows: int
    """The number of rows, or -1 if that depends on the data."""
    threshold: float
    overlap: float | None
    cascaded: bool
    marked: bool


class _Carried(NamedTuple):
    selector: _Selector
    listed: bool = True
    """Whether the tensor still has an axis for the rows."""
    gathered: bool = True
    """Whether it is more than a ranking's own values or indices, which are compared place by place."""
    computed: bool = False
    """Whether a layer with weights has worked on the rows."""


def _mask_threshold(value: Output, constant: Constants, depth: int = 8) -> float | None:
    """Return the threshold in the comparison of real numbers that a mask comes from."""
    node = value.get_node()
    if node.get_type_name() in COMPARING and graph.is_real(node.input_value(0)):
        return max(constant.number(operand) or 0.0 for operand in node.input_values())
    thresholds = (_mask_threshold(operand, constant, depth - 1) for operand in (node.input_values() if depth else ()))
    return next((threshold for threshold in thresholds if threshold is not None), None)


def _selector(node: Node, place: int, earlier: _Carried | None, constant: Constants) -> _Selector | None:
    kind, attributes, shape = node.get_type_name(), node.get_attributes(), shape_of(node.output(0)) or [-1]
    if constant(node.input_value(0)) is not None and kind not in _SUPPRESSING:
        return None
    overlap = next((attributes[name] for name in _OVERLAPS if name in attributes), None)
    threshold = next((attributes[name] for name in _THRESHOLDS if name in attributes), 0.0)
    rows = shape[attributes["axis"]] if kind == "TopK" else shape[-2] if kind == "DetectionOutput" else shape[0]
    if kind in ("NonMaxSuppression", "NMSRotated"):
        overlap, threshold = [*map(constant.number, node.input_values()[3:5]), None, None][:2]
    elif kind == "NonZero":
        rows = -1
        if (threshold := _mask_threshold(node.input_value(0), constant)) is None:
            return None
    elif kind == "TopK" and rows == 1:
        return None
    if kind in _SUPPRESSING and overlap is None:
        overlap = USUAL_OVERLAP
    threshold, cascaded = max(threshold or 0.0, 0.0), False
    if earlier:
        overlap, cascaded = overlap or earlier.selector.overlap, earlier.computed or earlier.selector.cascaded
        threshold = threshold if earlier.computed else max(threshold, earlier.selector.threshold)
    return _Selector(place, rows, threshold, overlap, cascaded, kind == "DetectionOutput")


def _axis(value: Output, rows: int) -> int | None:
    shape = shape_of(value) or []
    return next((shape.index(size) - len(shape) for size in (rows, -1) if size in shape), None)


def _room(node: Node) -> int | None:
    """Return the number of rows, if the layer gives a varying list a fixed number of them."""
    before, after = shape_of(node.input_value(0)) or [], shape_of(node.output(0)) or [-1]
    if -1 in after or -1 not in before:
        return None
    return (
        after[before.index(-1)] if node.get_type_name() == "Pad" else next((size for size in after if size > 1), None)
    )


def _carry(model: Model, constant: Constants) -> tuple[dict[graph.Key, _Carried], bool]:
    """Return what each tensor has of the last selection before it, and whether any layer takes a single best score."""
    carried: dict[graph.Key, _Carried] = {}
    voted = False
    for place, node in enumerate(model.get_ordered_ops()):
        kind = node.get_type_name()
        if not carried and kind not in _SELECTING:
            continue
        inputs = [carried.get(graph.key(value)) for value in node.input_values()]
        latest = max(
            filter(None, inputs), key=lambda state: (state.listed, state.selector.place, state[2:]), default=None
        )
        if kind in _SELECTING and (selector := _selector(node, place, latest, constant)):
            latest = _Carried(selector, gathered=kind != "TopK" or bool(latest and latest.gathered))
        else:
            voted |= kind == "TopK"
            if not latest:
                continue
            by_index = kind in _GATHERING and inputs[1] and constant(node.input_value(0)) is None
            latest = latest._replace(
                gathered=latest.gathered or bool(by_index), computed=latest.computed or kind in WEIGHTED
            )
        if latest.listed and latest.selector.rows < 0 and kind in ("Pad", "Reshape") and (room := _room(node)):
            latest = latest._replace(selector=latest.selector._replace(rows=room))
        for value in node.outputs():
            rows = latest.selector.rows
            folded = kind == "Reshape" and any(size % rows == 0 for size in shape_of(value) or ())
            listed = latest.listed and kind != "ShapeOf" and (_axis(value, rows) is not None or (folded and rows > 0))
            carried[graph.key(value)] = latest._replace(listed=listed)
    return carried, voted


def first_selecting(model: Model, constant: Constants) -> list[Node]:
    """Return the layers that select among candidates which no other layer has selected."""
    carried, _ = _carry(model, constant)
    selecting = (node for node in nodes_of(model, *_SELECTING) if graph.key(node.output(0)) in carried)
    return [node for node in selecting if not any(graph.key(value) in carried for value in node.input_values())]


def find(model: Model, outputs: dict[str, Output], constant: Constants) -> list[Selection]:
    carried, voted = _carry(model, constant)
    reached = {name: carried[graph.key(value)] for name, value in outputs.items() if graph.key(value) in carried}
    selections: list[Selection] = []
    for selector in dict.fromkeys(state.selector for state in reached.values()):
        members = {name: state for name, state in reached.items() if state.selector == selector}
        axes = {name: _axis(outputs[name], selector.rows) for name, state in members.items() if state.listed}
        listed = {name: axis for name, axis in axes.items() if axis is not None}
        if not any(members[name].gathered for name in listed):
            continue
        counts = (name for name in members if name not in listed and len(shape_of(outputs[name]) or []) <= 2)
        whole = (shape_of(outputs[name]) or [0] for name in listed)
        selections.append(
            {
                "axes": listed,
                "count": next(counts, None),
                "fixed": selector.rows > 0,
                "marked": selector.marked and len(listed) == 1 and next(whole)[-1] == 7,
                "threshold": selector.threshold,
                "overlap": selector.overlap,
                "voted": voted,
                "cascaded": selector.cascaded or any(members[name].computed for name in listed),
            }
        )
    return selections
