"""PyTorch: a program from torch.export, or TorchScript."""

from irforge.base.errors import TaskError
from irforge.converters.contracts import Form
from irforge.engine.action import Files
from irforge.rules.context import Context
from irforge.rules.files import file_of
from irforge.rules.products import Source, Tool
from irforge.spec.manifest.model import Model

_WARM = ("formats.pytorch.loading",)


def source(files: Files, form: Form) -> Source:
    reference, export, outline = (
        Tool(f"formats.pytorch.{job}", "pytorch", _WARM) for job in ("reference", "export", "outline")
    )
    return Source(files, form, reference, export=export, outline=outline)


def gather(ctx: Context, model: Model) -> Source:
    found = file_of(ctx, model, "pytorch_model", "pt2", "torchscript")
    if found.kind == "pt2":
        return source({"model.pt2": found.file}, {"framework": "pytorch", "format": "pt2", "path": "model.pt2"})
    if found.kind == "torchscript":
        return source({"model.pt": found.file}, {"framework": "pytorch", "format": "torchscript", "path": "model.pt"})
    message = (
        f"{found.file.label} is from neither torch.export.save nor torch.jit.save. Save the model with one of them."
    )
    raise TaskError(message, key="pytorch_model")
