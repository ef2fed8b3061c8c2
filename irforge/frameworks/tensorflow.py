"""TensorFlow: frozen graphs in binary or text, SavedModel, and meta graphs with their checkpoint."""

import re
from pathlib import Path
from typing import TYPE_CHECKING

from irforge.errors import TaskError
from irforge.frameworks.base import Found, Source, Tool, checked, contains

if TYPE_CHECKING:
    from irforge.engine.action import File
    from irforge.steps.job import Job

KEYS: tuple[tuple[str, ...], ...] = (("tf_model",), ("tf_meta",))
OVC = True
SECONDS = 0.3

_VARIABLES = (b"VarHandleOp", b"VariableV2")
# These send Model Optimizer to its Python front end, which imports TensorFlow. Its C++ one does not need it.
_LEGACY_OPTIONS = {"use_legacy_frontend", "transformations_config", "extensions", "tensorflow_custom_layer_libraries"}


def gather(job: "Job") -> Source:
    key = "tf_meta" if job.model.table.tf_meta else "tf_model"
    path = job.locate(getattr(job.model.table, key), key)
    if path.is_dir():
        path = path / "saved_model.pb"
    model = checked(job, path, key, "graphdef", "pbtxt", "saved_model", "meta")
    if key == "tf_meta" or model.kind == "meta":
        form, files = {"format": "meta", "path": "model.meta"}, {"model.meta": model.file}
        if contains(path, *_VARIABLES):
            files |= _checkpoint(job, path.with_suffix(""), "model", model.file.label, key)
    elif model.kind == "saved_model":
        form, files = {"format": "saved_model", "path": "saved"}, _saved_model(job, model)
    else:
        text = model.kind == "pbtxt" or job.model.params.get("input_model_is_text")
        form = {"format": "text", "path": "model.pbtxt"} if text else {"format": "frozen", "path": "model.pb"}
        files = {form["path"]: model.file}
        if given := job.model.params.get("input_checkpoint"):
            option = "mo_params.input_checkpoint"
            files |= _checkpoint(
                job, _prefix(job, job.locate(given[0], option)), "checkpoint", model.file.label, option
            )
            form["checkpoint"] = "checkpoint"
    needs_tensorflow = not job.build.tuning or not _LEGACY_OPTIONS.isdisjoint(job.model.params)
    reference = Tool("references.tensorflow", "mo-tensorflow")
    return Source(files, {"framework": "tf", **form}, reference, "mo-tensorflow" if needs_tensorflow else "mo")


def _saved_model(job: "Job", model: Found) -> dict[str, "File"]:
    folder, files = model.path.parent, {"saved/saved_model.pb": model.file}
    names = job.siblings(model.path)
    if contains(model.path, *_VARIABLES):
        if "variables" not in names:
            raise TaskError(
                f"{job.label(folder / 'variables')}/ is missing, and holds the weights of {model.file.label}. "
                "Copy the whole SavedModel folder.",
                key="tf_model",
            )
        prefix = folder / "variables" / "variables"
        files |= _checkpoint(job, prefix, "saved/variables/variables", model.file.label, "tf_model")
    if "assets" in names:
        files |= {f"saved/assets/{name}": file for name, file in job.tree(folder / "assets", "tf_model").items()}
    return files


def _prefix(job: "Job", path: Path) -> Path:
    """A checkpoint's common prefix, from that prefix, from one of its files, or from a folder with one checkpoint."""
    if path.is_dir():
        indexes = [name for name in job.siblings(path / "_") if name.endswith(".index")]
        path = path / (indexes[0] if len(indexes) == 1 else "model.ckpt")
    return path.with_name(re.sub(r"\.(index|data-\d+-of-\d+)$", "", path.name))


def _checkpoint(job: "Job", prefix: Path, staged: str, owner: str, key: str) -> dict[str, "File"]:
    names = job.siblings(prefix)
    shards = (re.fullmatch(re.escape(prefix.name) + r"\.data-\d{5}-of-(\d{5})", name) for name in names)
    count = max((int(match[1]) for match in shards if match), default=1)
    suffixes = [".index", *(f".data-{index:05}-of-{count:05}" for index in range(count))]
    if missing := [job.label(f"{prefix}{suffix}") for suffix in suffixes if prefix.name + suffix not in names]:
        raise TaskError(f"{owner} needs its weights. Put back what is missing: {', '.join(missing[:5])}.", key=key)
    return {staged + suffix: checked(job, Path(f"{prefix}{suffix}"), key).file for suffix in suffixes}
