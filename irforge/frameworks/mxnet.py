"""MXNet: a .params file and its symbol JSON."""

import re
from pathlib import Path
from typing import TYPE_CHECKING

from irforge.errors import TaskError
from irforge.frameworks.base import Source, Tool, checked, own

if TYPE_CHECKING:
    from irforge.steps.job import Job

KEYS: tuple[tuple[str, ...], ...] = (("mxnet_weights",),)
OVC = False
SECONDS = 1.5


def symbol_beside(weights: Path) -> Path:
    return weights.with_name(re.sub(r"(-\d+)?$", "-symbol.json", weights.stem, count=1))


def gather(job: "Job") -> Source:
    weights = own(job, "mxnet_weights", "params")
    if given := job.model.params.get("input_symbol"):
        symbol = checked(job, given[0], "mo_params.input_symbol", "symbol")
    elif (path := symbol_beside(weights.path)).exists():
        symbol = checked(job, path, "mxnet_weights", "symbol")
    else:
        others = [name for name in job.siblings(path) if name.lower().endswith(".json")]
        example = job.label(path.with_name(others[0])) if others else "…"
        raise TaskError(
            f"{weights.file.label} needs its symbol file, and {job.label(path)} is missing. "
            f'Name it: mo_params = {{ input_symbol = "{example}" }}',
            key="mxnet_weights",
        )
    # Model Optimizer insists on these names.
    files = {"model-0000.params": weights.file, "model-symbol.json": symbol.file}
    form = {"framework": "mxnet", "path": "model-0000.params"}
    return Source(files, form, Tool("references.mxnet", "mo-mxnet"), mo_toolchain="mo-mxnet")
