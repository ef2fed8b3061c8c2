"""Refuses sizes past `[build.limits]`, before a tool is given them."""

import math
from collections.abc import Sequence

from irforge.base.errors import TaskError
from irforge.converters.contracts import Largest, Signature
from irforge.rules.context import Context
from irforge.rules.inputs import declared
from irforge.spec.manifest.model import Model
from irforge.spec.manifest.schema import Sized


def _megabytes(shape: Sequence[object]) -> int:
    """Return a tensor's size in FP32, as the references compute. An open axis counts as 1."""
    return -(-4 * math.prod(size for size in shape if isinstance(size, int) and size > 0) >> 20)


def _hold(ctx: Context, name: str, value: int, what: str, key: str | None, advice: str = "Correct it") -> None:
    if value > (limit := getattr(ctx.limits, name)):
        unit = " MB" * name.endswith("_mb")
        message = (
            f"{what} {value:,}{unit}, and the limit is {limit:,}{unit}. {advice}, or raise {name} in [build.limits]."
        )
        raise TaskError(message, key=key)


def _tensor(ctx: Context, what: str, shape: Sequence[object], key: str) -> None:
    _hold(ctx, "tensor_mb", _megabytes(shape), f"{what}, of shape {list(shape)}, would take", key)


def check_options(ctx: Context, model: Model) -> None:
    given = "batch" if model.params.get("batch") and model.table.batch else "mo_params.batch"
    _hold(ctx, "batch", model.params.get("batch", 1), "The batch is", given)
    for cut in model.params.get("input", ()):
        _tensor(ctx, f"The input {cut['name'] or ''}".strip(), cut["shape"] or (), "mo_params")


def check_converted(ctx: Context, model: Model, largest: Largest | None) -> None:
    if largest:
        what = f'The result of "{largest["layer"]}", of shape {largest["shape"]}, would take'
        advice = "Give a smaller batch or mo_params.input_shape"
        _hold(ctx, "tensor_mb", _megabytes(largest["shape"]), what, next(iter(model.sources)), advice)


def check_inputs(ctx: Context, model: Model) -> None:
    for item in model.table.inputs:
        _tensor(ctx, f"The input {item.name}", item.shape or (), "inputs")


def check_data(ctx: Context, model: Model) -> None:
    check_inputs(ctx, model)
    for step in model.validate.preprocessing:
        if isinstance(step, Sized):
            sides = (step.size or step.dst_height or 1, step.size or step.dst_width or 1)
            _tensor(ctx, "A preprocessed picture", (*sides, 3), "validate.preprocessing")


def check_validation(ctx: Context, model: Model, signature: Signature) -> None:
    counts = model.table.num_requests
    for count in counts if isinstance(counts, list) else [counts]:
        _hold(ctx, "num_requests", count if isinstance(count, int) else 1, "num_requests is", "num_requests")
    if (count := model.validate.samples) and not model.validate.data:
        _hold(ctx, "seeded_samples", count, "The number of seeded samples is", "validate.samples")
        given = {name: item.shape for name, item in declared(model, signature).items()}
        shapes = (
            given.get(tensor["name"]) or tensor["shape"] for tensor in (*signature["inputs"], *signature["outputs"])
        )
        size = sum(_megabytes([count, *shape]) for shape in shapes)
        _hold(ctx, "seeded_mb", size, f"{count:,} seeded samples would fill", "validate.samples", "Seed fewer")
