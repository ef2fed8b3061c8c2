"""Whether a fault changes a prediction. Each rule describes the largest change, or gives None if none counts."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

Outputs = dict[str, np.ndarray]
Rule = Callable[[Outputs, Outputs], str | None]

NEAR_TIE = 0.05
SAME_BOX = 0.9
SAME_POINT = 0.02
SAME_PICTURE_DB = 35
SAME_SIGNAL_DB = 20
SAME_MAP = 0.01
_NMS = 0.45


class Candidates(NamedTuple):
    """Of one picture, before any threshold. Corners and points are in fractions of the picture."""

    boxes: np.ndarray
    scores: np.ndarray
    classes: np.ndarray | None = None
    points: np.ndarray | None = None


def change(rule: Rule, sound: Outputs, faulty: Outputs) -> str | None:
    if not all(np.isfinite(values).all() for values in faulty.values()):
        return "an output is not finite"
    with np.errstate(all="ignore"):
        return rule(sound, faulty)


def largest_error(sound: Outputs, faulty: Outputs) -> str:
    errors = {name: (np.abs(faulty[name] - values).max(), np.abs(values).max()) for name, values in sound.items()}
    name, (error, size) = max(errors.items(), key=lambda item: item[1][0] / (item[1][1] or 1))
    return f'"{name}" is off by {error:.3g}, and reaches {size:.3g}'


def _rows(outputs: Outputs) -> np.ndarray:
    """The only output, with a row for each sample."""
    values = next(iter(outputs.values()))
    return values.reshape(len(values), -1)


def top_classes(outputs: Outputs) -> np.ndarray:
    return _rows(outputs).argmax(1)


def softmax(scores: np.ndarray) -> np.ndarray:
    raised = np.exp(scores - scores.max(-1, keepdims=True))
    return raised / raised.sum(-1, keepdims=True)


def classes(probabilities: Callable[[np.ndarray], np.ndarray] = lambda scores: scores) -> Rule:
    def rule(sound: Outputs, faulty: Outputs) -> str | None:
        before, after = probabilities(_rows(sound)), probabilities(_rows(faulty))
        leads = np.diff(np.sort(before)[:, -2:])[:, 0]
        leads = leads[(before.argmax(1) != after.argmax(1)) & (leads >= NEAR_TIE)]
        return (
            f"{len(leads)} of {len(before)} top classes, one with a lead of {leads.max():.2f}" if len(leads) else None
        )

    return rule


def landmarks(sound: Outputs, faulty: Outputs) -> str | None:
    moved = np.linalg.norm((_rows(faulty) - _rows(sound)).reshape(-1, 2), axis=1).max()
    return f"a landmark moves by {moved:.1%} of the picture" if moved > SAME_POINT else None


def pictures(sound: Outputs, faulty: Outputs) -> str | None:
    psnr = -10 * np.log10(np.square(_rows(faulty) - _rows(sound)).mean(1).max())
    return f"a PSNR of {psnr:.1f} dB" if psnr < SAME_PICTURE_DB else None


def signals(sound: Outputs, faulty: Outputs) -> str | None:
    ratio = 10 * np.log10(np.square(_rows(sound)).sum() / np.square(_rows(faulty) - _rows(sound)).sum())
    return f"{ratio:.1f} dB of signal to error" if ratio < SAME_SIGNAL_DB else None


def speech(sound: Outputs, faulty: Outputs) -> str | None:
    before, after = _rows(sound), _rows(faulty)
    crossed = ((before > 0.5) != (after > 0.5)) & (np.abs(before - 0.5) >= NEAR_TIE)
    return f"{crossed.sum()} of {len(before)} windows cross 0.5" if crossed.any() else None


def label_maps(sound: Outputs, faulty: Outputs) -> str | None:
    share = (_rows(sound) != _rows(faulty)).mean(1).max()
    return f"{share:.1%} of a map's pixels" if share > SAME_MAP else None


def masks(sound: Outputs, faulty: Outputs) -> str | None:
    return label_maps(*({"mask": _rows(outputs) > 0.5} for outputs in (sound, faulty)))


def _overlaps(box: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    shared = (np.minimum(box[2:], boxes[:, 2:]) - np.maximum(box[:2], boxes[:, :2])).clip(0).prod(1)
    areas = (box[2:] - box[:2]).clip(0).prod() + (boxes[:, 2:] - boxes[:, :2]).clip(0).prod(1)
    return np.where((boxes == box).all(1), 1, np.nan_to_num(shared / (areas - shared)))


def _alike(one: Candidates, index: int, other: Candidates) -> np.ndarray | bool:
    return True if one.classes is None else other.classes == one.classes[index]


def detected(found: Candidates, threshold: float) -> list[int]:
    """The candidates that NMS keeps."""
    kept, scores = [], np.where(found.scores >= threshold, found.scores, 0)
    while scores.any():
        kept.append(index := int(scores.argmax()))
        scores[(_overlaps(found.boxes[index], found.boxes) > _NMS) & _alike(found, index, found)] = scores[index] = 0
    return kept


def _unmatched(one: Candidates, other: Candidates, threshold: float) -> list[float]:
    """Any candidate may match, so that a near-tie within NMS changes nothing."""
    scores = []
    for index in detected(one, threshold + NEAR_TIE):
        same = (other.scores >= threshold) & (_overlaps(one.boxes[index], other.boxes) >= SAME_BOX)
        if one.points is not None:
            same &= np.linalg.norm(other.points - one.points[index], axis=-1).max(1) <= SAME_POINT
        if not (same & _alike(one, index, other)).any():
            scores.append(one.scores[index])
    return scores


def detections(decode: Callable[[Outputs], Candidates], threshold: float) -> Rule:
    def rule(sound: Outputs, faulty: Outputs) -> str | None:
        lost, gained = [], []
        for index in range(len(_rows(sound))):
            before, after = (decode({name: v[index] for name, v in outputs.items()}) for outputs in (sound, faulty))
            lost += _unmatched(before, after, threshold)
            gained += _unmatched(after, before, threshold)
        best = max(lost + gained, default=None)
        return best and f"{len(lost)} detections lost and {len(gained)} gained, with scores up to {best:.2f}"

    return rule
