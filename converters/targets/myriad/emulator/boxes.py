"""Emulate the stages that decode boxes and suppress those that overlap. A box is its two corners, x before y."""

import math
from typing import Any

import numpy as np

from ....runtime.streams import Array
from ..failures import NotCovered
from .toolkit import Site, expect, expect_size, kernel

_CORNER, _CENTER_SIZE = 1, 2
_BLOCK = 256
_MOST_PAIRS = 1 << 31


def _overlaps(first: Array, second: Array, extra: float) -> Array:
    """Return intersection over union, [first, second]. `extra` is 1 where a box includes its far edges' pixels."""
    common: Any = np.float32(1)
    for axis in (0, 1):
        shared = np.minimum.outer(first[:, axis + 2], second[:, axis + 2])
        shared -= np.maximum.outer(first[:, axis], second[:, axis])
        common = common * np.where(shared < 0, 0, shared + np.float32(extra))
    areas = ((boxes[:, 2:] - boxes[:, :2] + np.float32(extra)).prod(1) for boxes in (first, second))
    return np.asarray(common / (np.add.outer(*areas) - common))


def _survivors(boxes: Array, threshold: float, most: int, extra: float = 0) -> list[int]:
    """Return, of boxes ranked best first, those that no better survivor overlaps by more than the threshold."""
    expect(len(boxes) * min(most, len(boxes)) <= _MOST_PAIRS, "it compares too many boxes")
    kept: list[int] = []
    for start in range(0, len(boxes), _BLOCK):
        if len(kept) >= most:
            break
        block = boxes[start : start + _BLOCK]
        dead = np.zeros(len(block), bool) | (_overlaps(boxes[kept], block, extra) > threshold).any(0)
        clashes = _overlaps(block, block, extra) > threshold
        for index in range(len(block)):
            if not dead[index]:
                kept.append(start + index)
                dead |= clashes[index]
    return kept[:most]


def _ranked(scores: Array, above: float = -np.inf) -> Array:
    """Return the indices, best first. Of equal scores, the lower index comes first."""
    passing = np.flatnonzero(scores > above)
    return passing[np.argsort(-scores[passing], kind="stable")]


def _limit(count: int) -> int:
    return count if count >= 0 else 1 << 31


def _moved(boxes: Array, deltas: Array, extra: float = 0, most_growth: float = np.inf) -> Array:
    """Deltas move the centre, in units of the size, and then give the logarithm of the growth."""
    size = boxes[..., 2:] - boxes[..., :2] + np.float32(extra)
    centre = boxes[..., :2] + size * (deltas[..., :2] + np.float32(0.5))
    half = np.exp(np.minimum(deltas[..., 2:], np.float32(most_growth))) * size / 2
    return np.concatenate([centre - half, centre + half], -1)


def _filled(rows: Array, count: int) -> Array:
    return np.concatenate([rows[:count], np.zeros((max(count - len(rows), 0), *rows.shape[1:]), rows.dtype)])


def _halves(values: Array) -> Array:
    return values.astype(np.float16).astype(np.float32)


def _decoded(p: Any, priors: Array, moves: list[Array]) -> Array:
    """Decode boxes. `priors` has the boxes and then their variances, and a move is [priors, classes or 1, 4]."""
    width = 4 if p.normalized else 5
    boxes = priors[: p.priors * width].reshape(p.priors, 1, width)[..., -4:]
    if not p.normalized:
        boxes = boxes / np.array([p.image_width, p.image_height] * 2, np.float32)
    if not p.variance_in_target:
        moves = [deltas * priors[p.priors * width :][: p.priors * 4].reshape(p.priors, 1, 4) for deltas in moves]
    if p.code_type not in (_CORNER, _CENTER_SIZE):
        raise NotCovered(f"DetectionOutput with the coding {p.code_type}")
    for deltas in moves:
        boxes = _moved(boxes, deltas) if p.code_type == _CENTER_SIZE else boxes + deltas
        boxes = np.clip(boxes, 0, 1) if p.clip_before_nms else boxes
    return boxes


def _detections(p: Any, image: int, boxes: Array, scores: Array) -> Array:
    """Return rows of image, label, score and box: by label, and within a label by score."""
    by_label = [np.empty((0, 7), np.float32)]
    for label in np.flatnonzero((scores > p.confidence_threshold).any(0)).tolist():
        if label == p.background:
            continue
        candidates = boxes[:, 0 if p.share_location else label]
        best = _ranked(scores[:, label], p.confidence_threshold)[: _limit(p.top_k)]
        best = best[_survivors(candidates[best], p.nms_threshold, _limit(p.keep_top_k))]
        labels = np.tile(np.array([image, label - bool(p.decrease_label_id)], np.float32), (len(best), 1))
        by_label.append(np.column_stack([labels, scores[best, label], candidates[best]]))
    rows = np.concatenate(by_label)
    return np.asarray(rows[np.sort(_ranked(rows[:, 2])[: _limit(p.keep_top_k)])])


@kernel("DetectionOutput", planar=True)
def detection_output(site: Site, deltas: Array, scores: Array, priors: Array, *refinements: Array) -> Array:
    """An image number of -1 ends the list, if there is room for it."""
    p = site.p
    if p.decrease_label_id and p.classes > 2:  # With two, which Intel tested, both ways of suppressing agree.
        raise NotCovered("DetectionOutput with MXNet's suppression over several classes")
    expect(min(p.batch, p.priors, p.classes) > 0, "it has no boxes")
    deltas, scores = deltas.reshape(p.batch, p.priors, -1, 4), scores.reshape(p.batch, p.priors, p.classes)
    priors, moves = priors.reshape(len(priors) if priors.ndim == 3 else 1, -1), [deltas]
    if refinements:  # RefineDet's first step moves the priors, and rules out those that hold no object.
        objects = refinements[0].reshape(p.batch, p.priors, 2)[..., 1:] >= p.objectness
        scores = np.where(objects, scores, np.arange(p.classes) == p.background)
        moves.insert(0, refinements[1].reshape(deltas.shape))
    boxes = (_decoded(p, priors[image % len(priors)], [move[image] for move in moves]) for image in range(p.batch))
    rows = np.concatenate([_detections(p, image, decoded, scores[image]) for image, decoded in enumerate(boxes)])
    if p.clip_after_nms:
        rows[:, 3:] = np.clip(rows[:, 3:], 0, 1)
    result = _filled(rows, math.prod(site.shape) // 7)
    result[len(rows) : len(rows) + 1, 0] = -1
    return result


@kernel("NMS", planar=True, moves=True, sizes_itself=True)
def suppress(site: Site, boxes: Array, scores: Array, most: Array, overlap: Array, least: Array) -> tuple[Array, ...]:
    """Return rows of image, class and box, and then the shape of those that count."""
    first, second = boxes[..., :2], boxes[..., 2:]
    if site.p.center_point_box:
        first, second = first - second / 2, first + second / 2
    corners = np.concatenate([np.minimum(first, second), np.maximum(first, second)], -1)
    selected = []
    for image, label in np.argwhere((scores > least.flat[0]).any(2)).tolist():
        best = _ranked(scores[image, label], least.flat[0])
        kept = _survivors(corners[image, best], overlap.flat[0], max(int(most.flat[0]), 0))
        selected += [(image, label, index) for index in best[kept].tolist()]
    rows = np.full(site.shape or (len(selected), 3), -1)
    rows[: len(selected)] = np.reshape(selected, (-1, 3))
    return rows, np.array([len(selected), 3])


def _anchors(p: Any) -> Array:
    """Return the anchors of one cell, by ratio and then by scale."""
    ratios, scales = np.array(p.ratios, np.float32)[:, None], np.array(p.scales, np.float32)
    width = np.sqrt(np.float32(p.base_size) ** 2 / ratios)
    width = np.floor(width + 0.5) if p.round_ratios else width
    height = np.floor(width * ratios + 0.5) if p.round_ratios else width * ratios
    half = (np.stack([width * scales, height * scales], -1).reshape(-1, 2) - p.coordinates_offset) / 2
    centre = (p.base_size - p.coordinates_offset) / 2 - (p.base_size / 2 if p.shift_anchors else 0)
    return np.concatenate([centre - half, centre + half], 1)


def _large_enough(boxes: Array, extra: float, least: Any) -> Array:
    return np.asarray((boxes[:, 2:] - boxes[:, :2] + np.float32(extra) >= least).all(1))


@kernel("Proposal", planar=True)
def proposal(site: Site, scores: Array, deltas: Array, info: Array) -> tuple[Array, ...]:
    """Return rows of image and box, ended by an image of -1 if there is room; and their scores."""
    p, info, (height, width) = site.p, info.reshape(-1), scores.shape[-2:]
    count, extra = len(p.ratios) * len(p.scales), p.coordinates_offset
    if scores.ndim == 4 and len(scores) > 1:
        raise NotCovered("Proposal over a batch")
    expect(deltas.size == 4 * count * height * width, "it has other anchors than its input")
    expect_size(site, p.post_nms_topn * 5)
    turn = slice(None, None, 1 if p.swap_xy else -1)  # TensorFlow's boxes have y before x.
    image = np.tile(info[:2][turn], 2)
    cells = np.indices((height, width), np.float32)[turn].reshape(2, -1).T * np.float32(p.feat_stride)
    boxes = (np.tile(cells, 2)[:, None] + _anchors(p)).reshape(-1, 4)
    boxes = np.clip(boxes, 0, image) if p.initial_clip else boxes
    divisors = np.repeat(np.array([p.box_coordinate_scale, p.box_size_scale], np.float32), 2)
    boxes = _moved(boxes, deltas.reshape(count * 4, -1).T.reshape(-1, 4) / divisors, extra)
    boxes = np.clip(boxes, 0, image - extra) if p.clip_before_nms else boxes
    least = p.min_size * info[[3 if info.size > 3 else 2, 2]]
    scores = scores.reshape(2, count, -1)[1].T.reshape(-1) * _large_enough(boxes, extra, least)
    best = _ranked(scores)[: _limit(p.pre_nms_topn)]
    best = best[_survivors(boxes[best], p.nms_threshold, p.post_nms_topn, extra)]
    boxes = np.clip(boxes[best], 0, image) if p.clip_after_nms else boxes[best]
    rows = _filled(np.pad(boxes / image if p.normalize else boxes, [(0, 0), (1, 0)]), p.post_nms_topn)
    rows[len(best) : len(best) + 1, 0] = -1
    return rows, _filled(scores[best], p.post_nms_topn)


@kernel("ExpGenerateProposals", planar=True)
def generate_proposals(site: Site, info: Array, anchors: Array, deltas: Array, scores: Array) -> tuple[Array, ...]:
    p, count = site.p, len(scores)
    deltas = deltas.reshape(count * 4, -1).T.reshape(-1, 4)
    boxes = _moved(anchors.reshape(-1, 4), deltas, 1, math.log(1000 / 16)) - np.array([0, 0, 1, 1], np.float32)
    boxes = np.clip(boxes, 0, np.tile(info.reshape(-1)[1::-1], 2) - 1)
    scores = scores.reshape(count, -1).T.reshape(-1) * _large_enough(boxes, 1, p.min_size)
    best = _ranked(scores)[: _limit(p.pre_nms_topn)]
    best = best[_survivors(_halves(boxes[best]), p.nms_threshold, _limit(p.post_nms_topn))]
    return _filled(boxes[best], site.shape[0]), _filled(scores[best], site.shape[0])


@kernel("ExpDetectionOutput", planar=True)
def detectron_output(site: Site, regions: Array, deltas: Array, scores: Array, _: Array) -> tuple[Array, ...]:
    """Return boxes, classes and scores: by class, or by score if some had to go. Class 0 is the background."""
    p = site.p
    expect(scores.shape == (len(regions), p.classes), "it has other classes than its input")
    weights = np.array([p.weight_x, p.weight_y, p.weight_w, p.weight_h], np.float32)
    boxes = _moved(regions[:, None], deltas.reshape(*scores.shape, 4) / weights, 1, p.max_delta_log_wh)
    boxes = _halves(np.maximum(boxes - np.array([0, 0, 1, 1], np.float32), 0))
    scores = scores * (regions[:, 2:] > regions[:, :2]).all(1, keepdims=True)
    selected = []
    for label in (np.flatnonzero((scores[:, 1:] > p.score_threshold).any(0)) + 1).tolist():
        best = _ranked(scores[:, label], p.score_threshold)
        kept = _survivors(boxes[best, label], p.nms_threshold, _limit(p.post_nms_count), 1)
        selected += [(index, label) for index in best[kept].tolist()]
    rows, labels = np.array(selected, np.int64).reshape(-1, 2).T
    order = _ranked(scores[rows, labels]) if len(selected) > p.max_detections else slice(None)
    return tuple(
        _filled(column[order], site.shape[0]) for column in (boxes[rows, labels], labels, scores[rows, labels])
    )


@kernel("ExpTopKROIs", planar=True, moves=True)
def best_regions(site: Site, regions: Array, scores: Array) -> Array:
    expect(site.p.max_rois == site.shape[0], "its output has another size")
    return _filled(regions[np.argsort(-scores.reshape(-1), kind="stable")], site.p.max_rois)


@kernel("ExpPriorGridGenerator", planar=True)
def prior_grid(site: Site, priors: Array, *maps: Array) -> Array:
    """`maps` are the features and the image, which give the grid and the strides where the parameters do not."""
    p = site.p
    height, width = p.grid_h or maps[0].shape[-2], p.grid_w or maps[0].shape[-1]
    expect(0 < height * width * priors.size <= math.prod(site.shape), "its grid does not fit its output")
    strides = [p.stride_x or maps[1].shape[-1] / width, p.stride_y or maps[1].shape[-2] / height]
    centres = (np.indices((height, width))[::-1].reshape(2, -1).T + 0.5) * strides
    return _filled((np.tile(centres, 2)[:, None] + priors).reshape(-1), math.prod(site.shape))
