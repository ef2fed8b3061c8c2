"""How far an output may be from the reference's by default. docs/verdicts.md gives the reasons."""

import math
from typing import NamedTuple

from irforge.converters.contracts import SIDES
from irforge.converters.validate.compare.contracts import Part, PartErrors
from irforge.rules.products import Arithmetic
from irforge.validate.measuring import Subject


class Shares(NamedTuple):
    """The errors that are allowed, as shares of a part's scale."""

    values: float
    probabilities: float
    """The share that also holds for near-ties and for rows, which are decided by scores."""


EXACT = Shares(0.001, 0.001)
HALF_WEIGHTS = Shares(0.02, 0.03)
EMULATED = Shares(0.03, 0.04)
HALF_ARITHMETIC = Shares(0.05, 0.05)
INT8 = Shares(0.25, 0.25)
FOR_ROWS = sorted({shares.probabilities for shares in (EXACT, HALF_WEIGHTS, EMULATED, HALF_ARITHMETIC, INT8)})

FLOOR = 1e-6
STEPS = 8
"""The number of steps by which a quantised output may be off."""
LOGITS = (8, 4)
"""The scale of a logit is the first, and the second times its own size: far from zero, an error decides nothing."""
RMS = 1 / 3
"""The share of a limit that holds for the RMS. Rounding errors peak at several times theirs, and a fault's need not."""
INT8_PROBABILITY = 0.5
"""A probability that is off by more has changed its decision. The RMS of a detector's many scores would not show it."""
INT8_PICTURE_DB = 35
"""Below this ratio of peak to noise, people see that a picture has changed."""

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


def _rounds_tensors(subject: Subject) -> bool:
    """Tell whether the artifact takes or gives in FP16 what the model has in a wider type."""
    types = {(side, t["name"]): t["type"] for side in SIDES for t in subject.ir.signature[side]}
    ports = ((side, port) for side in SIDES for port in subject.artifact.tensors[side])
    return any(port["precision"] == "FP16" != types.get((side, port["name"])) for side, port in ports)


def shares(subject: Subject, arithmetic: Arithmetic, *, rounded_data: bool) -> Shares:
    if "INT8" in (subject.variant.precision, arithmetic):
        return INT8
    if arithmetic in ("FP16", "emulated"):
        return HALF_ARITHMETIC if arithmetic == "FP16" else EMULATED
    rounded = subject.variant.precision == "FP16" or arithmetic == "FP16 weights" or _rounds_tensors(subject)
    return HALF_WEIGHTS if rounded or rounded_data else EXACT


def lost_of(uncommon: int) -> float:
    """Return how many labels may differ in a mask that is nearly all background, and so agrees whatever it marks."""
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
    """Return a quantised part's limit. Where `STEPS` spans most of its range, that is half the range, or two steps."""
    return min(STEPS * step, max(2 * step, (errors["highest"] - errors["lowest"]) / 2))


def in_int8(errors: PartErrors, *, measured: bool, picture: bool) -> tuple[float, float, str]:
    """Return the tightest limit for a part's RMS error, as a share of a scale, with that scale and its name.

    Anchors and backgrounds make a part large whatever the input, so it is also held to how much it varies. A metric
    that reads the output judges it where it matters, and the limit then only ensures that a signal is left.
    """
    size = math.sqrt(errors["squared_size"] / errors["count"])
    variation = size if errors["variance"] is None else math.sqrt(errors["variance"])

    def allowed(limit: tuple[float, float, str]) -> float:
        return limit[0] * limit[1]

    of_variation, of_size = (1 / 2, 0.05) if measured else (1 / 3, 0.01)
    found = [max((of_variation, variation, "variation between samples"), (of_size, size, "size"), key=allowed)]
    if not measured:
        found.append((0.1, size, "size"))
        found += [(10 ** (-INT8_PICTURE_DB / 20), errors["highest"] - errors["lowest"], "range")] * picture
    return min(found, key=allowed)


def at_an_edge(errors: PartErrors, share: float) -> float:
    """Return what that share of its scores makes of a probability of 0.5, where the slope is a quarter."""
    return min(share * -math.log(max(errors["lowest"], _LEAST)) / 4, EDGE)


def for_the_rms(limit: float, step: float, count: int) -> float:
    """Return the limit for the RMS. `step` is that of rounded values, where a small error can show as a whole step."""
    allowed = RMS * limit
    return math.sqrt(allowed**2 + allowed * step + _FEW * (limit + step) ** 2 / count)
