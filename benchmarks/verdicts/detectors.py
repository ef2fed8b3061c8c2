"""Decodes each detector's outputs for one picture, as its authors' own programs do."""

import math

import numpy as np

from benchmarks.verdicts.predictions import Candidates, Outputs

_ULTRAFACE_SIZE = np.array([320, 240])
_ULTRAFACE_ANCHORS = {8: (10, 16, 24), 16: (32, 48), 32: (64, 96), 64: (128, 192, 256)}


def _cells(height: int, width: int) -> np.ndarray:
    """The x and y of each, row by row."""
    return np.indices((height, width))[::-1].reshape(2, -1).T


def _corners(centres: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    return np.hstack([centres - sizes / 2, centres + sizes / 2])


def _by_width(outputs: Outputs, width: int) -> np.ndarray:
    return next(values for values in outputs.values() if values.shape[-1] == width)


def ultraface_decoded(outputs: Outputs) -> Candidates:
    return Candidates(_by_width(outputs, 4), _by_width(outputs, 2)[:, 1])


def ultraface(outputs: Outputs) -> Candidates:
    levels = []
    for stride, sizes in _ULTRAFACE_ANCHORS.items():
        cells = _cells(math.ceil(240 / stride), math.ceil(320 / stride))
        centres = np.repeat((cells + 0.5) * stride, len(sizes), 0)
        levels.append(np.column_stack([centres, np.tile(sizes, len(cells)), np.tile(sizes, len(cells))]))
    centres, sizes = np.hsplit((np.vstack(levels) / np.tile(_ULTRAFACE_SIZE, 2)).clip(0, 1), 2)
    offsets, scores, *_ = ultraface_decoded(outputs)
    return Candidates(_corners(centres + 0.1 * offsets[:, :2] * sizes, sizes * np.exp(0.2 * offsets[:, 2:])), scores)


def mtcnn(outputs: Outputs) -> Candidates:
    """One window, and the corrections to its edges."""
    flat = {name: values.reshape(1, -1) for name, values in outputs.items()}
    return Candidates(_by_width(flat, 4) + np.array([0, 0, 1, 1]), _by_width(flat, 2)[:, 1])


def yunet(outputs: Outputs) -> Candidates:
    boxes, scores, points = [], [], []
    for stride in (8, 16, 32):
        box, side = outputs[f"bbox_{stride}"], math.isqrt(len(outputs[f"bbox_{stride}"]))
        cells = _cells(side, side)
        boxes.append(_corners(cells + box[:, :2], np.exp(box[:, 2:])) / side)
        scores.append(np.sqrt(outputs[f"cls_{stride}"] * outputs[f"obj_{stride}"])[:, 0])
        points.append((cells[:, None] + outputs[f"kps_{stride}"].reshape(-1, 5, 2)) / side)
    return Candidates(np.vstack(boxes), np.concatenate(scores), points=np.vstack(points))


def blazeface(outputs: Outputs) -> Candidates:
    rows, centres = _by_width(outputs, 16) / 192, (_cells(48, 48) + 0.5) / 48
    points = centres[:, None] + rows[:, 4:].reshape(-1, 6, 2)
    scores = 1 / (1 + np.exp(-_by_width(outputs, 1)[:, 0]))
    return Candidates(_corners(centres + rows[:, :2], rows[:, 2:4]), scores, points=points)


def fastestdet(outputs: Outputs) -> Candidates:
    (grid,) = outputs.values()
    rows, side = grid.reshape(len(grid), -1).T, grid.shape[-1]
    boxes = _corners((_cells(side, side) + np.tanh(rows[:, 1:3])) / side, 1 / (1 + np.exp(-rows[:, 3:5])))
    return Candidates(boxes, rows[:, 0] ** 0.6 * rows[:, 5:].max(1) ** 0.4, rows[:, 5:].argmax(1))


def lffd(outputs: Outputs) -> Candidates:
    boxes, scores = [], []
    for level, layer in enumerate((10, 13, 16)):
        score, stride, reach = outputs[f"slice_axis{12 + level}"][0], 16 << level, 64 << level
        centres = np.tile(_cells(*score.shape) * stride + stride - 1, 2)
        boxes.append((centres - outputs[f"conv{layer}_3_bbox"].reshape(4, -1).T * reach) / [320, 240, 320, 240])
        scores.append(score.ravel())
    return Candidates(np.vstack(boxes), np.concatenate(scores))
