"""PaddlePaddle's inference models: a .pdmodel, or Paddle 3's .json, with its .pdiparams."""

from pathlib import Path

from irforge.base.errors import TaskError
from irforge.rules.context import Context
from irforge.rules.frameworks.base import checked, own
from irforge.rules.products import Source, Tool
from irforge.spec.manifest.model import Model

_EARLIER_NAMES = ("__params__", "params")


def _weights(ctx: Context, path: Path, label: str) -> Path:
    names = ctx.siblings(path)
    others = [name for name in names if name.endswith(".pdiparams") or name in _EARLIER_NAMES]
    if (expected := path.with_suffix(".pdiparams")).name in names:
        return expected
    if len(others) == 1 and Path(others[0]).with_suffix(path.suffix).name not in names:
        return path.with_name(others[0])
    raise TaskError(
        f"{label} needs its weights, and {ctx.label(expected)} is missing. Put it there.", key="paddle_model"
    )


def gather(ctx: Context, model: Model) -> Source:
    found = own(ctx, model, "paddle_model", "paddle", "pir")
    if found.kind not in ("paddle", "pir"):
        message = f"{found.file.label} is no Paddle inference model. Write one with paddle.jit.save."
        raise TaskError(message, key="paddle_model")
    name = "model.json" if found.kind == "pir" else "model.pdmodel"
    weights = checked(ctx, _weights(ctx, found.path, found.file.label), "paddle_model")
    source = Source(
        {name: found.file, "model.pdiparams": weights.file},
        {"framework": "paddle", "path": name},
        Tool("references.paddle", "paddle"),
        outline=Tool("outlines.paddle", "paddle"),
    )
    return source._replace(export=Tool("exports.paddle", "paddle")) if found.kind == "pir" else source
