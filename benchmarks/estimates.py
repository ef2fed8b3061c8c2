"""Fits the cost model of MYRIAD blobs to published timings, and prints its errors leaving out whole families.

Usage: python -m benchmarks.estimates [--rows]

It reads `latency.tsv` and `stages.tar.xz` in the folder `device` beside the corpus. Its last lines are the value of
`FITTED` in converters/targets/myriad/blob/estimate.py.
"""

import argparse
import csv
import json
import math
import re
import sys
import tarfile
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from converters.targets.myriad.blob import estimate
from tests.project import CORPUS

DATA = CORPUS.parent / "device"
MEDIAN_GOAL, TAIL_GOAL = 0.12, 0.30
_ROUNDS = 3000
_FAMILIES = {
    "YOLOv8 to 11": "yolo(v8|v9|v10|11)",
    "YOLOv6 and 7": "yolov[67]|coneslayer",
    "Darknet": "yolov[34]|yolop",
    "Inception": "googlenet|inception",
    "MobileNetV1": "mobilenet-v1|mobileone|fast_depth|image_quality",
    "MobileNetV2": "mobilenet-?v2|deeplab|mbnv2",
    "MobileNetV3": "efficientnet|mobilenet-v3|ghostnet|micronet",
    "ResNet": "resnet|padim|east_|scdepth",
    "VGG": "vgg|alexnet",
    "super-resolution": "super-res",
    "SSD": "detection-(adas|retail|crossroad)",
    "plates": "license",
    "person attributes": "person-attr",
    "dense": "dense-4096",
    "stories": "stories",
}
"""By design or backbone, whoever timed them. Any other model is a family of its own."""


class Row(NamedTuple):
    model: str
    family: str
    ms: float
    stated: bool
    """Whether its publisher says how it was timed. Only those rows are fitted."""
    blob: dict[str, Any]


def published(folder: Path = DATA) -> list[Row]:
    """A rate is of two streams, so each inference takes twice its inverse."""
    with tarfile.open(folder / "stages.tar.xz") as archive:
        blobs = {Path(member.name).name: json.load(file) for member in archive if (file := archive.extractfile(member))}
    with open(folder / "latency.tsv", encoding="utf-8") as table:
        rows = [row for row in csv.DictReader(table, delimiter="\t") if row["inspect_json"]]
    return [
        Row(
            row["model"],
            next((name for name, own in _FAMILIES.items() if re.search(own, row["model"].lower())), row["model"]),
            float(row["latency_ms"]) if "1 request" in row["parallel"] else 2000 / float(row["fps"]),
            row["parallel"] != "not stated",
            blobs[row["inspect_json"]],
        )
        for row in rows
    ]


def _amounts(row: Row) -> Counter[str]:
    total = Counter(call=1)
    for work in estimate.amounts(row.blob["stages"], row.blob["shaves"]):
        total.update(work)
    return total


def _solve(relative: np.ndarray) -> np.ndarray:
    """The costs, none negative, that minimise the sum of r - log(r), where r is a row's estimate over its time."""
    costs = 1 / (sums := relative.sum(0))
    for _ in range(_ROUNDS):
        costs = costs * (relative.T @ (1 / (relative @ costs))) / sums
    return costs


def fit(rows: list[Row]) -> tuple[estimate.Fit, np.ndarray]:
    """Also each row's estimate over its time, by a fit that saw nothing of its family."""
    amounts = [_amounts(row) for row in rows]
    terms = sorted({term for own in amounts for term in own})
    relative = np.array([[own[term] / row.ms for term in terms] for own, row in zip(amounts, rows, strict=True)])
    families, stated = np.array([row.family for row in rows]), np.array([row.stated for row in rows])
    ratios = np.zeros(len(rows))
    for own in (families == family for family in set(families)):
        ratios[own] = relative[own] @ _solve(relative[stated & ~own])
    costs = dict(zip(terms, map(estimate.rounded, _solve(relative[stated])), strict=True))
    fitted = [(row.blob["stages"], row.blob["shaves"], costs) for row in rows if row.stated]
    shares = Counter[str]()
    for blob in fitted:
        shares |= Counter({kind: math.floor(share) for kind, share in estimate.shares(*blob).items()})
    longest = estimate.rounded(max(costs["call"] + sum(estimate.times(*blob)) for blob in fitted))
    low, high = (round(float(bound), 2) for bound in np.quantile(1 / ratios, [0.05, 0.95]))
    return estimate.Fit(costs, low, high, longest, dict(shares.most_common())), ratios


def errors(ratios: np.ndarray) -> tuple[float, float]:
    """The median and the 90th percentile."""
    median, tail = np.quantile(np.abs(ratios - 1), [0.5, 0.9])
    return float(median), float(tail)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", action="store_true", help="also list each row's error")
    options, rows = parser.parse_args(), published()
    found, ratios = fit(rows)
    for ratio, row in sorted(zip(ratios, rows, strict=True), key=lambda pair: pair[0]) if options.rows else ():
        print(f"{ratio - 1:+5.0%} {row.ms:7.1f} ms  {row.model} ({row.family}{', not fitted' * (not row.stated)})")
    stated = np.array([row.stated for row in rows])
    groups = {
        "With stated conditions": stated,
        "With no stated conditions, never fitted": ~stated,
        "All": stated | ~stated,
    }
    print("| Timings | Rows | Families | Median error | 90th percentile | In the range |\n" + "|---" * 6 + "|")
    for name, own in groups.items():
        families = {row.family for row, chosen in zip(rows, own, strict=True) if chosen}
        inside = np.mean((found.low <= 1 / ratios[own]) & (1 / ratios[own] <= found.high))
        cells = (name, own.sum(), len(families), *(f"{error:.1%}" for error in errors(ratios[own])), f"{inside:.0%}")
        print(f"| {' | '.join(map(str, cells))} |")
    median, tail = errors(ratios[stated])
    missed = median > MEDIAN_GOAL or tail > TAIL_GOAL
    print(f"\nThe goal for the first line is {MEDIAN_GOAL:.0%} and {TAIL_GOAL:.0%}{': MISSED' * missed}.\n\n{found}")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
