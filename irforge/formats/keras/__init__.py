"""Keras 2 and 3: a whole model, as .keras, the same unzipped, or HDF5."""

from irforge.base.errors import TaskError
from irforge.engine.action import Files
from irforge.rules.context import Context
from irforge.rules.files import checked
from irforge.rules.products import Source, Tool
from irforge.rules.zipped import KERAS_FOLDER
from irforge.spec.manifest.model import Model

_WARM = ("formats.keras.export",)


def _source(files: Files, path: str) -> Source:
    reference, export, outline = (
        Tool(f"formats.keras.{job}", "keras", _WARM) for job in ("reference", "export", "outline")
    )
    return Source(files, {"framework": "keras", "path": path}, reference, export=export, outline=outline)


def gather(ctx: Context, model: Model) -> Source:
    path = ctx.locate(model.sources["keras_model"], "keras_model")
    if path.is_dir():
        return _source({f"model/{n}": checked(ctx, path / n, "keras_model").file for n in KERAS_FOLDER}, "model")
    found = checked(ctx, path, "keras_model", "keras", "hdf5")
    if found.kind not in ("keras", "hdf5"):
        raise TaskError(f"{found.file.label} is no Keras file. Write one with model.save(path).", key="keras_model")
    name = "model.keras" if found.kind == "keras" else "model.h5"
    return _source({name: found.file}, name)
