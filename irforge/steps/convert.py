"""The convert step: a source becomes IR, through Model Optimizer or today's OpenVINO."""

import re
from pathlib import Path
from typing import Any

import msgspec

from irforge.engine.action import Action, File, Result
from irforge.errors import TaskError, UnreadableModel
from irforge.frameworks import FRAMEWORKS, SOURCE_KEYS
from irforge.frameworks.base import Source, checked
from irforge.manifest.mo_options import FILE_OPTIONS
from irforge.sources import blob_header, protobuf
from irforge.steps import inputs, quantize
from irforge.steps.job import Job
from irforge.steps.products import Ir, ir_files
from irforge.targets import runtime

# The framework's module has staged these with the model.
_GATHERED = ("input_symbol", "input_checkpoint", "input_model_is_text")
_PYTHON_FRONT_ENDS = ("caffe", "mxnet", "kaldi")
_MO_ONLY = {"transformations_config", "tensorflow_object_detection_api_pipeline_config", "use_legacy_frontend"}
_MO_ONLY |= {"tensorflow_custom_layer_libraries", "transform"}


def run(job: Job) -> Ir:
    source = FRAMEWORKS[job.model.framework].gather(job)
    if source.form["framework"] == "blob":
        return _blob(job, source)
    params, files = staged_params(job)
    # INT8 is made from the FP32 conversion, which it then shares with the FP32 task.
    options = {"form": source.form, "params": params, "fp16": job.precision == "FP16"}
    result, converter = _convert(job, source, source.files | files, options)
    ir = Ir(ir_files(result), inputs.with_manifest(job, result.data["signature"]), source, converter)
    if job.precision == "INT8":
        ir = quantize.run(job, ir)
    elif source.form["framework"] == "ir" and not params:
        job.skipped = f"{source.files['model.xml'].label} is IR already, and is used as it is."
        return ir
    stem = job.build.places.ir_stem(job.model, job.precision)
    job.outputs = {Path(stem + Path(name).suffix): file for name, file in ir.files.items()}
    return ir


def _convert(job: Job, source: Source, files: dict[str, File], options: dict[str, Any]) -> tuple[Result, str]:
    choice, params = job.model.table.converter, options["params"]
    ovc = Action("ovc", "openvino", files | runtime.cpu_extension(job), options)
    only_mo = sorted(_MO_ONLY & params.keys())
    if choice == "ovc" or job.model.framework == "ready":
        if only_mo:
            message = f"Only Model Optimizer takes {only_mo[0]}, and this model does not go through it. Remove it."
            raise TaskError(message, key=f"mo_params.{only_mo[0]}")
        return _named(job, ovc), "ovc"

    tuned, framework = job.build.tuning, source.form["framework"]
    preloaded = framework in _PYTHON_FRONT_ENDS and "extensions" not in params
    warm = ("mo.warm:common", f"mo.warm:{framework}" if preloaded else "mo.convert") if tuned else ("mo.convert",)
    mo = Action("mo.convert", source.mo_toolchain, files, options | {"tuning": tuned}, warm=warm)
    if choice == "mo" or only_mo or not FRAMEWORKS[job.model.framework].OVC:
        return _named(job, mo), "mo"

    # A failure is never stored. That this variant of the action is in a store shows that MO has failed before.
    fallback = msgspec.structs.replace(ovc, options=options | {"after_mo": job.build.engine.key(mo)})
    result = None if job.build.settings.force else job.find(mo)
    if result or job.build.settings.force or not (result := job.find(fallback)):
        try:
            return result or _named(job, mo), "mo"
        except UnreadableModel as first:
            try:
                result = _named(job, fallback)
            except UnreadableModel as second:
                said = str(first).splitlines()[0]
                other = "fails in the same way." if said in str(second) else f"said: {said}"
                message = f"{second}\nThat is from ovc. Model Optimizer {other}"
                raise TaskError(message, key=second.key, log=second.log) from None
    job.note("Model Optimizer cannot read this model, so it was converted with ovc.")
    return result, "ovc"


def _named(job: Job, action: Action) -> Result:
    """Runs a converter. Its errors speak of the user's files, not of the copies that it saw."""
    try:
        return job.run(action)
    except TaskError as error:
        message = str(error)
        for name, file in sorted(action.inputs.items(), key=lambda item: -len(item[0])):
            message = re.sub(
                rf"(/[^\n'\"]*?/tmp/\w+/\w+/)?\bin/{re.escape(name)}", file.label.replace("\\", "/"), message
            )
        key = next(key for key in SOURCE_KEYS[job.model.framework] if getattr(job.model.table, key))
        raise type(error)(message, key=error.key or (key if error.log else None), log=error.log) from None


def staged_params(job: Job) -> tuple[dict[str, Any], dict[str, File]]:
    """The options with each file that they name replaced by a fixed name, and those files."""
    params = {key: value for key, value in job.model.params.items() if key not in _GATHERED}
    files: dict[str, File] = {}
    for option in params.keys() & FILE_OPTIONS:
        key, names = f"mo_params.{option}", []
        for index, spec in enumerate(params[option]):
            path = _find_option_file(job, option, spec)
            if path is None:
                names.append(f"mo:{spec}".replace("\\", "/"))
            elif path.is_dir():
                names.append(name := f"options/{option}_{index}")
                files |= {f"{name}/{inside}": file for inside, file in job.tree(path, key).items()}
            else:
                names.append(name := f"options/{option}_{index}{path.suffix.lower()}")
                files[name] = checked(job, path, key).file
        params[option] = names
    return params, files


def _find_option_file(job: Job, option: str, spec: Any) -> Path | None:
    """Follows Accuracy Checker's rules. None: it is to be looked up in Model Optimizer's own front-end folder."""
    path = job.locate(spec, f"mo_params.{option}")
    if isinstance(spec, str) and not path.exists():
        job.watch(f"file:{job.label(path)}")
        if option == "transformations_config" and not Path(spec).is_absolute():
            return None
        if option == "tensorflow_object_detection_api_pipeline_config" and job.model.table.tf_model:
            model = job.locate(job.model.table.tf_model, "tf_model")
            return next((folder / spec for folder in (model, model.parent) if (folder / spec).exists()), path)
    return path


def _blob(job: Job, source: Source) -> Ir:
    file = source.files["model.blob"]
    if job.model.params:
        raise TaskError(
            f"{file.label} is compiled already, so mo_params cannot change it. Remove them.", key="mo_params"
        )
    job.skipped = f"{file.label} is a compiled blob."
    with protobuf.mapped(job.build.engine.readable(file)) as content:
        if not blob_header.is_blob(content):
            return Ir({}, {}, source, "none")
        try:
            blob = blob_header.parse(content)
        except ValueError as error:
            raise TaskError(f"{file.label} {error}.", key="model") from None
    job.skipped = f"{file.label} is a MYRIAD blob: {blob.describe()}."
    source.form["myriad"] = blob._asdict()
    return Ir({}, inputs.with_manifest(job, inputs.signature_of(blob._asdict())), source, "none")
