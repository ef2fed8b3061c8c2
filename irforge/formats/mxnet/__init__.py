"""MXNet: a .params file and its symbol JSON."""

import re
from pathlib import Path

from irforge.base.errors import TaskError
from irforge.converters.contracts import Form
from irforge.rules.context import Context
from irforge.rules.files import checked, file_of
from irforge.rules.products import Source, Tool
from irforge.spec.manifest.model import Model


def symbol_beside(weights: Path) -> Path:
    return weights.with_name(re.sub(r"(-\d+)?$", "-symbol.json", weights.stem, count=1))


def gather(ctx: Context, model: Model) -> Source:
    weights = file_of(ctx, model, "mxnet_weights", "params")
    if given := model.params.get("input_symbol"):
        symbol = checked(ctx, given[0], "mo_params.input_symbol", "symbol")
    elif ctx.exists(path := symbol_beside(weights.path)):
        symbol = checked(ctx, path, "mxnet_weights", "symbol")
    else:
        others = [name for name in ctx.siblings(path) if name.lower().endswith(".json")]
        example = ctx.label(path.with_name(others[0])) if others else "…"
        raise TaskError(
            f"{weights.file.label} needs its symbol file, and {ctx.label(path)} is missing. "
            f'Name it: mo_params = {{ input_symbol = "{example}" }}',
            key="mxnet_weights",
        )
    # Model Optimizer insists on these names.
    files = {"model-0000.params": weights.file, "model-symbol.json": symbol.file}
    form: Form = {"framework": "mxnet", "path": "model-0000.params"}
    reference, outline = (
        Tool("formats.mxnet.reference", "mo-mxnet", traces=True),
        Tool("formats.mxnet.outline", "mo-mxnet", fits=True),
    )
    return Source(files, form, reference, "mo-mxnet", mo_warm="mxnet", outline=outline)
