"""How far an output may be from the reference's by default. docs/verdicts.md gives the reasons."""

import math
from typing import NamedTuple

from irforge.base.contracts import SIDES, Part, PartErrors
from irforge.rules.evaluate.measuring import Subject
from irforge.rules.products import Arithmetic


class Shares(NamedTuple):
    """Of a part's scale."""

    values: float
    probabilities: float
    """Also for near-ties and for rows, which are decided by scores."""


EXACT = Shares(0.001, 0.001)
HALF_WEIGHTS = Shares(0.02, 0.03)
EMULATED = Shares(0.03, 0.04)
HALF_ARITHMETIC = Shares(0.05, 0.05)
INT8 = Shares(0.25, 0.25)
FOR_ROWS = sorted({shares.probabilities for shares in (EXACT, HALF_WEIGHTS, EMULATED, HALF_ARITHMETIC, INT8)})

FLOOR = 1e-6
STEPS = 8
"""Of a quantised output."""
LOGITS = (8, 4)
"""The scale of a logit is the first, and the second times its own size: far from zero, an error decides nothing."""
RMS = 1 / 3
"""Rounding errors peak at several times their RMS, and a fault's need not: so much of the limit holds for the RMS."""
INT8_OF_SIZE = 0.1
"""The RMS error, as a share of a part's RMS size. A metric that reads the output takes the place of this limit."""
INT8_OF_SPREAD = 0.5
"""The same as a share of its standard deviation, past which little of the signal is left. It always holds."""

LABELS = 0.99
"""The share of labels that must agree, where their scores cannot be seen."""
TIED_LABELS = 0.9
"""The same where each that differs is a near-tie, and in INT8."""
AGREEING_BESIDE_A_METRIC = 0.5
"""In INT8, the share of labels or rows that must agree in an output that a metric reads."""
ROWS = 0.98
"""The share of rows that must be matched or explained. A confident one always must."""
UNSCORED_ROWS = 0.9
"""The same for rows that show no score, or that an earlier selection feeds, and in INT8."""
TIED_ROWS = 0.1
"""The share of rows that near-ties may explain."""

EDGE = 0.25
"""The most by which a pixel of a mask of probabilities may be off."""

_LEAST = 1e-30
_FEW = 16
"""So many elements may be at the limit, whatever that makes of the RMS."""
_OFFSET = 4
_FLAT = 64


def _rounds_tensors(subject: Subject) -> bool:
    """Whether the artifact takes or gives in FP16 what the model has in a wider type."""
    types = {(side, t["name"]): t["type"] for side in SIDES for t in subject.ir.signature[side]}
    ports = ((side, port) for side in SIDES for port in subject.artifact.tensors[side])
    return any(port["precision"] == "FP16" != types.get((side, port["name"])) for side, port in ports)


def shares(subject: Subject, arithmetic: Arithmetic, *, rounded_data: bool) -> Shares:
    if "INT8" in (subject.variant.precision, arithmetic):
        return INT8
    if arithmetic in ("FP16", "emulated"):
        return HALF_ARITHMETIC if arithmetic == "FP16" else EMULATED
    rounded = subject.variant.precision == "FP16" or subject.artifact.lowered or _rounds_tensors(subject)
    return HALF_WEIGHTS if rounded or rounded_data else EXACT


def lost_of(uncommon: int) -> float:
    """How many labels may differ in a mask that is nearly all background, and so agrees whatever it marks."""
    return 2 + uncommon / 4


def size(errors: PartErrors) -> float:
    return max(-errors["lowest"], errors["highest"])


def scale(part: Part, errors: PartErrors) -> float:
    largest = size(errors)
    if part["kind"] == "probabilities" and largest:
        # The score behind a small probability is large, and its error is one of the probability's logarithm.
        return largest * max(1.0, -math.log(largest * part["classes"]))
    # Values that lie far from zero are judged more nearly on their spread, which is what they have to say.
    spread = errors["highest"] - errors["lowest"]
    return max(min(largest, spread), largest / _OFFSET) if errors["count"] > _FEW else largest


def in_steps(step: float, errors: PartErrors) -> float:
    """Where `STEPS` would span most of a part's own range, it may be off by half of that range, or by two steps."""
    return min(STEPS * step, max(2 * step, (errors["highest"] - errors["lowest"]) / 2))


def size_and_spread(errors: PartErrors) -> tuple[float, float]:
    """Return the reference's RMS, and its standard deviation if it has enough values that differ enough to show one."""
    mean_square = errors["squared_size"] / errors["count"]
    variance = mean_square - (errors["total"] / errors["count"]) ** 2 if errors["count"] > _FEW else mean_square
    return math.sqrt(mean_square), math.sqrt(max(variance, mean_square / _FLAT**2))


def at_an_edge(errors: PartErrors, share: float) -> float:
    """For a mask of probabilities: what that share of its scores makes of one at 0.5, where the slope is a quarter."""
    return min(share * -math.log(max(errors["lowest"], _LEAST)) / 4, EDGE)


def for_the_rms(limit: float, step: float, count: int) -> float:
    """`step` is that of rounded values, where a small error now and then shows as a whole step."""
    own = RMS * limit
    return math.sqrt(own**2 + own * step + _FEW * (limit + step) ** 2 / count)
