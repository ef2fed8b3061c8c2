"""The FP32 outputs of IRs, computed apart from irforge and kept by content."""

import hashlib
import json
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.verdicts.predictions import Outputs
from tests.project import in_toolchain, sha256

_FORWARD = Path(__file__).with_name("forward.py")


class Job(NamedTuple):
    xml: Path
    data: Path
    state: dict[str, str]


def compute(jobs: Sequence[Job], folder: Path) -> list[Path]:
    """A file for each job, which `load` reads."""
    folder.mkdir(parents=True, exist_ok=True)
    files, missing = [], {}
    for xml, data, state in jobs:
        key = json.dumps([state, *map(sha256, (xml, xml.with_suffix(".bin"), data, _FORWARD))])
        files.append(file := folder / f"{hashlib.sha256(key.encode()).hexdigest()}.npz")
        if not file.exists():
            missing[file] = [str(xml), str(data), state, str(file)]
    if missing:
        _run(list(missing.values()))
    return files


def _run(jobs: list[list[object]]) -> None:
    with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
        json.dump(jobs, file)
        file.flush()
        in_toolchain("openvino", "python", "-m", "benchmarks.verdicts.forward", file.name)


def load(file: Path) -> Outputs:
    with np.load(file) as arrays:
        return {name: array.astype(np.float64) for name, array in arrays.items()}
