"""Keras 2 and 3: a whole model, as .keras or HDF5."""

from irforge.base.errors import TaskError
from irforge.rules.context import Context
from irforge.rules.frameworks.base import own
from irforge.rules.products import Source, Tool
from irforge.spec.manifest.model import Model

_WARM = ("exports.keras",)


def gather(ctx: Context, model: Model) -> Source:
    found = own(ctx, model, "keras_model", "keras", "hdf5")
    if found.kind not in ("keras", "hdf5"):
        raise TaskError(f"{found.file.label} is no Keras file. Write one with model.save(path).", key="keras_model")
    name = "model.keras" if found.kind == "keras" else "model.h5"
    reference, export, outline = (Tool(f"{job}.keras", "keras", _WARM) for job in ("references", "exports", "outlines"))
    return Source({name: found.file}, {"framework": "keras", "path": name}, reference, export=export, outline=outline)
