"""Emulate the heads of YOLO networks, and greedy decoders of text."""

import numpy as np

from ....runtime.streams import Array
from ..failures import NotCovered
from .toolkit import Site, expect, kernel, nchw


@kernel("RegionYolo", planar=True)
def region(site: Site, value: Array) -> Array:
    """Each anchor has its coordinates, of which the first two are squashed, an objectness and the classes."""
    p, planes = site.p, nchw(site, value)[0]
    expect(min(p.coords, p.classes) >= 0, "it has a negative count")
    result = planes.reshape(len(planes), -1).copy()
    anchors, depth = p.num if p.do_softmax else p.mask_size, p.coords + 1 + p.classes
    entries = result[: anchors * depth].reshape(anchors, depth, result.shape[1])
    for logits in (entries[:, :2], entries[:, p.coords : p.coords + 1 if p.do_softmax else None]):
        logits[...] = 1 / (1 + np.exp(-logits))
    if p.do_softmax:
        classes = entries[:, p.coords + 1 :]
        powers = np.exp(classes - classes.max(1, keepdims=True))
        classes[...] = powers / powers.sum(1, keepdims=True)
    return np.asarray(result)


@kernel("ReorgYolo", planar=True, moves=True)
def reorganise(site: Site, value: Array) -> Array:
    """Reorder as Darknet does, which reads the input as if it had fewer and larger planes. It is not space to depth."""
    (channels, height, width), stride = nchw(site, value).shape[1:], site.p.stride
    expect(stride > 0 and not channels % stride**2, "its stride does not divide its channels")
    return value.reshape(-1, height, stride, width, stride).transpose(2, 4, 0, 1, 3).reshape(-1)


def _greedy(scores: Array, lengths: Array, blank: int, merge: bool) -> tuple[Array, Array]:
    """Return, from [batch, steps, classes], the labels of each sequence followed by -1, and how many they are."""
    best = scores.argmax(2)
    counts = (best != blank) & (np.arange(best.shape[1]) < lengths.reshape(-1, 1))
    if merge:
        counts[:, 1:] &= best[:, 1:] != best[:, :-1]
    order = np.argsort(~counts, 1, kind="stable")
    return np.take_along_axis(np.where(counts, best, -1), order, 1), counts.sum(1)


@kernel("CTCDecoder", planar=True)
def decode(_: Site, scores: Array, mask: Array) -> Array:
    """Scores are [steps, batch, classes], with the blank last. The first zero of the mask after step 0 ends them."""
    steps, batch, classes = scores.shape[-3:]
    if batch > 1:  # Intel's reference reads only the first sequence.
        raise NotCovered("CTCDecoder over a batch")
    length = 1 + np.cumprod(mask.reshape(-1)[1:] != 0).sum(keepdims=True)
    return _greedy(scores.reshape(1, steps, classes), length, classes - 1, merge=True)[0]


@kernel("CTCGreedyDecoderSeqLen", planar=True, moves=True)
def decode_with_lengths(site: Site, scores: Array, lengths: Array) -> tuple[Array, ...]:
    return _greedy(scores, lengths, site.p.blank, site.p.merge_repeated)
