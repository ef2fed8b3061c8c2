"""Follows each element of an output back to the layer that gave it its kind and its scale.

Layers that only move elements, or treat each by itself, are looked through. What is left is a `Root`.
"""

from __future__ import annotations

import functools
import math
from typing import Callable, NamedTuple, Union

import numpy as np

from ...graphs.api import Model, Node, Output, kind_of, shape_of
from ...runtime.streams import Array
from . import graph
from .contracts import PartKind
from .graph import COMPARING, RESHAPING, WEIGHTED, is_real, static_shape

_MOVING = RESHAPING | frozenset(
    """
    BatchToSpace Broadcast DepthToSpace Gather Interpolate ReverseSequence Roll ShuffleChannels Slice SpaceToBatch
    SpaceToDepth Split StridedSlice Tile Transpose VariadicSplit
    """.split()
)
_AVERAGING = frozenset("AvgPool Interpolate MaxPool Pad ReduceMax ReduceMean ReduceMin".split())
_BOUNDING = frozenset("Clamp Maximum Minimum Relu".split())
_BY_ELEMENT = _BOUNDING | frozenset(
    """
    Abs Add Divide Elu Equal Exp FloorMod Gelu Greater GreaterEqual HSwish Less LessEqual Log LogicalAnd LogicalNot
    LogicalOr Mish Mod Multiply Negative NotEqual PRelu Power Select SoftPlus Sqrt Subtract Swish
    """.split()
)
_WHOLE = _BOUNDING | frozenset("Abs Add FloorMod Mod Multiply Negative Select Subtract".split())
_ROUNDING = frozenset("Ceiling Floor Round".split())
_DEEPEST = 64
_GAP = 8
"""Weights or factors that are this far apart, with none between, give values of different scales."""
_LEAST_WEIGHT = 1e-3
"""The least weight of a live channel. A dead channel has no scale of its own."""
_LEAST_FACTOR = 1e-6
"""The same for a channel's factor, as a share of the layer's largest."""
_LEAST_LEVELS = 16
_PLACE = 32

Ids = Union[int, Array]
"""Each element has its root in the high bits, and its place in a decision in the low. One int serves if all are
alike.
"""


class Decision(NamedTuple):
    """Describes a choice among scores: by their rank along `axis`, or by which side of `against` they are on."""

    scores: Output
    against: Output | float | None = None
    axis: int = 0
    ranked: int = 1
    largest: bool = True
    direct: bool = True
    """Whether the labels are still the indices that were chosen."""


class Root(NamedTuple):
    kind: PartKind
    step: float = 0
    classes: int = 1
    decision: Decision | None = None


def split(ids: Ids) -> tuple[Array, Array]:
    """Return the roots and the places."""
    return np.asarray(ids) >> _PLACE, np.asarray(ids) & ((1 << _PLACE) - 1)


def _clusters(sizes: Array, least: float = 0) -> Array | None:
    """Number the groups that wide gaps part, if there are several."""
    ordered = np.unique(sizes[sizes > least])
    starts = ordered[1:][ordered[1:] >= _GAP * ordered[:-1]]
    return np.where(sizes > least, np.searchsorted(starts, sizes, "right"), len(starts)) if len(starts) else None


class Origins:
    def __init__(self, model: Model) -> None:
        self.roots: list[Root] = []
        self.constant = graph.Constants()
        self._found: dict[graph.Key, Ids] = {}
        self._depth = 0
        self._model = model

    def of(self, value: Output) -> Ids:
        if (name := graph.key(value)) not in self._found:
            self._depth += 1
            ids = self._through(value, value.get_node()) if self._depth < _DEEPEST else None
            self._found[name] = self._unknown(value) if ids is None else ids
            self._depth -= 1
        return self._found[name]

    def only(self, value: Output) -> Root | None:
        """Return the root of a tensor that has just one."""
        roots = np.unique(split(self.of(value))[0])
        return self.roots[roots[0]] if len(roots) == 1 else None

    def step(self, value: Output) -> float:
        """Return the coarsest step of a tensor's quantised elements, or 0 if it has none."""
        roots = (self.roots[index] for index in np.unique(split(self.of(value))[0]))
        return max((root.step for root in roots if root.kind == "quantised"), default=0)

    def is_quantised(self, value: Output) -> bool:
        """Tell whether any activation on the way to a tensor is quantised."""
        return self._ancestry[value.get_node().get_name()][2]

    def _is_from_reals(self, value: Output) -> bool:
        return self._ancestry[value.get_node().get_name()][1]

    @functools.cached_property
    def _ancestry(self) -> dict[str, tuple[bool, bool, bool]]:
        """Tell whether each layer depends on the data, on real numbers that do, and on quantised ones."""
        ancestry: dict[str, tuple[bool, bool, bool]] = {}
        for node in self._model.get_ordered_ops():
            kind = node.get_type_name()
            earlier = [ancestry[operand.get_node().get_name()] for operand in node.input_values()]
            live, real, quantised = (kind != "ShapeOf" and any(flags[i] for flags in earlier) for i in range(3))
            live = live or kind == "Parameter"
            real = real or (live and kind != "Convert" and any(map(is_real, node.outputs())))
            ancestry[node.get_name()] = live, real, quantised or (live and kind == "FakeQuantize")
        return ancestry

    def _new(self, root: Root, shape: list[int] | None = None) -> Ids:
        self.roots.append(root)
        first = len(self.roots) - 1 << _PLACE
        return first if shape is None else first + np.arange(math.prod(shape), dtype=np.int64).reshape(shape)

    def _unknown(self, value: Output) -> Ids:
        if is_real(value):
            return self._new(Root("values"))
        if not self._is_from_reals(value):
            return self._new(Root("exact"))
        return self._new(Root("values", 1) if kind_of(value) == "ReduceSum" else Root("labels"))

    def _changed(self, ids: Ids, change: Callable[[Root], Root]) -> Ids:
        roots, places = split(ids)
        distinct, inverse = np.unique(roots, return_inverse=True)
        fresh = np.array([self._new(change(self.roots[index])) for index in distinct], np.int64)
        return int(fresh[0]) if isinstance(ids, int) else fresh[inverse].reshape(roots.shape) + places

    def _parted(self, ids: Ids, groups: Array | None, shape: list[int] | None) -> Ids:
        """Give the elements of each group roots of their own."""
        if groups is None or shape is None:
            return ids
        parted = np.array(np.broadcast_to(ids, shape))
        for group in np.unique(groups)[1:]:
            parted = np.where(groups == group, self._changed(ids, lambda root: root), parted)
        return parted

    def _decided(self, value: Output, decision: Decision) -> Ids:
        shape = static_shape(value)
        return self._new(Root("labels", 0, decision.ranked, None if shape is None else decision), shape)

    def _through(self, value: Output, node: Node) -> Ids | None:
        kind = node.get_type_name()
        if kind in ("Softmax", "Sigmoid"):
            return self._probabilities(node)
        if kind == "FakeQuantize":
            return self._quantised(node)
        if kind == "TopK":
            return self._ranked(value, node)
        if kind == "Concat":
            return self._joined(value, node)
        if kind in WEIGHTED:
            return self._weighted(value, node)
        if kind in _ROUNDING or kind in ("Convert", "ConvertLike"):
            return self._converted(value, node)
        live = [operand for operand in node.input_values() if self.constant(operand) is None]
        if kind in (*COMPARING, "Sign") and live and is_real(live[0]) and not self._is_discrete(live[0]):
            return self._decided(value, Decision(node.input_value(0), 0.0 if kind == "Sign" else node.input_value(1)))
        if kind in _BY_ELEMENT and len(live) > 1 and all(map(self._is_discrete, live)):
            return self._of_labels(live)
        if kind == "Multiply" and len(live) == 2:
            return self._product(value, *live)
        if kind in _BY_ELEMENT and len(live) == 1:
            return self._by_element(value, node, live[0])
        if kind == "Gather" and live == [node.input_value(1)] and shape_of(value) == shape_of(live[0]):
            return self._by_element(value, node, live[0]) if self._is_discrete(live[0]) else None  # A table of labels.
        if (kind == "OneHot" and live) or (kind == "Gather" and live == [node.input_value(1)]):
            root = self.only(live[0])  # Labels as planes, or in the colours of a palette.
            return self._new(Root("labels")) if root and root.kind == "labels" else None
        return self._moved(value, node) if kind in _MOVING or kind in _AVERAGING else None

    def _is_discrete(self, value: Output) -> bool:
        return bool((root := self.only(value)) and root.kind in ("labels", "exact"))

    def _of_labels(self, live: list[Output]) -> Ids | None:
        """What is worked out from one decision, as a column is from a place and its row, shares its near-ties."""
        roots = [root for operand in live if (root := self.only(operand))]
        if all(root.kind == "exact" for root in roots):
            return None
        decisions = {root.decision and root.decision._replace(direct=False) for root in roots}
        places = [split(self.of(operand))[1] for operand in live]
        if len(decisions) > 1 or not all(np.array_equal(place, places[0]) for place in places):
            return self._new(Root("labels"))
        return self._changed(self.of(live[0]), lambda root: root._replace(decision=decisions.copy().pop()))

    def _probabilities(self, node: Node) -> Ids:
        softmax = node.get_type_name() == "Softmax" and (shape := shape_of(node.output(0)))
        classes = max(shape[node.get_attributes()["axis"]], 1) if softmax and shape else 1
        if step := self.step(node.input_value(0)):  # A step of the score moves the probability by a quarter at most.
            return self._new(Root("quantised", step / 4, classes))
        return self._new(Root("probabilities", 0, classes))

    def _quantised(self, node: Node) -> Ids | None:
        bounds = [self.constant(operand) for operand in node.input_values()[1:]]
        if (levels := node.get_attributes()["levels"]) < _LEAST_LEVELS or any(bound is None for bound in bounds):
            return None
        low, high, first, last = (np.asarray(bound, np.float64) for bound in bounds)
        taken, produced = float(np.abs(high - low).max()), float(np.abs(last - first).max())

        def stepped(before: Root) -> Root:
            if before.kind == "labels":  # One that differs does so by any number of steps.
                return before._replace(decision=before.decision and before.decision._replace(direct=False))
            inherited = before.step * produced / taken if before.kind == "quantised" and taken else 0
            return Root("quantised", max(produced / (levels - 1), inherited))

        return self._changed(self.of(node.input_value(0)), stepped)  # What had scales of its own keeps them.

    def _ranked(self, value: Output, node: Node) -> Ids | None:
        scores, attributes = node.input_value(0), node.get_attributes()
        if not value.get_index():
            return self._new(root) if (root := self.only(scores)) and not root.decision else None
        if not self._is_from_reals(scores) or (shape := static_shape(value)) is None:
            return None
        axis = attributes["axis"] % len(shape)
        return self._decided(value, Decision(scores, None, axis, shape[axis], attributes["mode"].lower() == "max"))

    def _joined(self, value: Output, node: Node) -> Ids | None:
        shapes = [static_shape(operand) for operand in node.input_values()]
        pieces = [self.of(operand) for operand in node.input_values()]
        if static_shape(value) is None:
            alike = {self.only(operand) for operand in node.input_values()}
            return self._new(root) if len(alike) == 1 and (root := alike.pop()) and not root.decision else None
        whole = [np.broadcast_to(piece, shape or ()) for piece, shape in zip(pieces, shapes)]
        return np.concatenate(whole, node.get_attributes()["axis"])

    def _weighted(self, value: Output, node: Node) -> Ids:
        """A layer's rounding errors are in proportion to the weights of each channel."""
        ids, kind, weights = self._unknown(value), node.get_type_name(), self.constant(node.input_value(1))
        if weights is None or not (shape := static_shape(value)) or not is_real(value) or "Backprop" in kind:
            return ids
        if kind == "MatMul":
            if weights.ndim != 2:
                return ids
            rows, along = weights if node.get_attributes()["transpose_b"] else weights.T, [-1]
        else:
            rows, along = weights.reshape(shape[1], -1), [-1, *[1] * (len(shape) - 2)]
        groups = _clusters(np.abs(rows).mean(axis=1, dtype=np.float64), _LEAST_WEIGHT)
        return self._parted(ids, None if groups is None else groups.reshape(along), shape)

    def _converted(self, value: Output, node: Node) -> Ids:
        before = node.input_value(0)
        if node.get_type_name() not in _ROUNDING and (is_real(value) or not is_real(before)):
            return self.of(before)
        root = self.only(before)
        if root and root.kind == "probabilities" and node.get_type_name() == "Round":
            return self._decided(value, Decision(before, 0.5))
        if value.get_element_type().get_type_name() == "boolean" and not self._is_discrete(before):
            return self._decided(value, Decision(before, 0.0))
        continuous = ("values", "probabilities")
        return self._changed(
            self.of(before), lambda earlier: Root("values", 1) if earlier.kind in continuous else earlier
        )

    def _product(self, value: Output, first: Output, second: Output) -> Ids | None:
        roots = [self.only(first), self.only(second)]
        if all(root and root.kind == "probabilities" for root in roots):
            return self._new(Root("probabilities"))
        varied = [operand for operand, root in zip((first, second), roots) if not root]
        if len(varied) != 1 or (shape := static_shape(value)) is None:
            return None
        return np.broadcast_to(self._changed(self.of(varied[0]), lambda _: Root("values")), shape)

    def _by_element(self, value: Output, node: Node, live: Output) -> Ids | None:
        kind, shape, ids = node.get_type_name(), static_shape(value), self.of(live)
        others = (self.constant(operand) for operand in node.input_values() if operand != live)
        sizes = np.abs(np.asarray(next(others, 1), np.float64))
        scaling = kind == "Multiply" or (kind == "Divide" and live == node.input_value(0))
        factor = float(sizes.max()) if kind == "Multiply" else 1 / float(sizes.min() or 1) if scaling else 1
        stays_whole = not is_real(value) or (kind in _WHOLE and not (sizes[np.isfinite(sizes)] % 1).any())

        def changed(root: Root) -> Root:
            if root.kind == "labels" or (root.kind == "exact" and stays_whole):
                return root._replace(decision=root.decision and root.decision._replace(direct=False))
            if kind in _BOUNDING and root.kind != "exact":
                return root
            if scaling or kind in ("Add", "Subtract", "Negative"):
                return Root("quantised" if root.kind == "quantised" else "values", root.step * factor)
            return Root("values")

        if not isinstance(ids, int) and shape is None:
            return None
        after = self._changed(ids, changed)
        if scaling and shape is not None and (groups := _clusters(sizes, _LEAST_FACTOR * sizes.max())) is not None:
            return np.where(sizes == 1, ids, self._parted(after, groups, shape))
        return after if isinstance(after, int) else np.broadcast_to(after, shape or ())

    def _moved(self, value: Output, node: Node) -> Ids | None:
        kind, before = node.get_type_name(), node.input_value(0)
        ids, shape = self.of(before), static_shape(value)
        mixes = kind not in _MOVING or (kind == "Interpolate" and node.get_attributes()["mode"].lower() != "nearest")
        if mixes:
            root = self.only(before)
            return self._new(root) if root and root.kind != "labels" and not value.get_index() else None
        if isinstance(ids, int):
            return ids
        if shape is None or kind in RESHAPING:
            return None if shape is None else ids.reshape(shape)
        rest = [self.constant(operand) for operand in node.input_values()[1:]]
        dtype = np.dtype(np.float32 if kind == "Interpolate" else np.int32)
        if any(constant is None for constant in rest) or ids.size > 1 << 24:
            return None
        places = np.arange(ids.size, dtype=dtype).reshape(ids.shape)
        moved = graph.evaluated(value, [places, *(np.asarray(constant) for constant in rest)], dtype)
        return None if moved is None else np.asarray(ids.reshape(-1)[moved.astype(np.intp)])
