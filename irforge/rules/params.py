"""A model's `mo_params` as a worker gets them."""

from pathlib import Path
from typing import Any, cast

from irforge.converters.contracts import Params
from irforge.engine.action import Files
from irforge.rules.context import Context
from irforge.rules.files import checked
from irforge.spec.manifest.mo_options import FILE_OPTIONS
from irforge.spec.manifest.model import Model

# The format's folder gathers these with the model.
_GATHERED = ("input_symbol", "input_checkpoint", "input_model_is_text")


def _find_file(ctx: Context, model: Model, option: str, spec: Any) -> Path | None:
    """Find an option's file by Accuracy Checker's rules. Return None if it is to be in Model Optimizer's own folder."""
    path = ctx.locate(spec, f"mo_params.{option}")
    if isinstance(spec, str) and not ctx.exists(path):
        if option == "transformations_config" and not Path(spec).is_absolute():
            return None
        if option == "tensorflow_object_detection_api_pipeline_config" and "tf_model" in model.sources:
            graph = ctx.locate(model.sources["tf_model"], "tf_model")
            return next((folder / spec for folder in (graph, graph.parent) if ctx.exists(folder / spec)), path)
    return path


def worker_params(ctx: Context, model: Model) -> tuple[Params, Files]:
    """Return the options with each file that they name replaced by a fixed name, and those files."""
    params = {key: value for key, value in model.params.items() if key not in _GATHERED}
    files: Files = {}
    for option in params.keys() & FILE_OPTIONS:
        key, names = f"mo_params.{option}", []
        for index, spec in enumerate(params[option]):
            path = _find_file(ctx, model, option, spec)
            if path is None:
                names.append(f"mo:{spec}".replace("\\", "/"))
            elif path.is_dir():
                names.append(name := f"options/{option}_{index}")
                files |= {f"{name}/{inside}": file for inside, file in ctx.tree(path, key).items()}
            else:
                names.append(name := f"options/{option}_{index}{path.suffix.lower()}")
                files[name] = checked(ctx, path, key).file
        params[option] = names
    return cast(Params, params), files
