"""Open Model Zoo's model.yml."""

import json
import posixpath
import re
from pathlib import Path
from typing import Any

from irforge.formats.zoo.described import PRE_CONVERT, Described
from irforge.ui.importers import mo_arguments
from irforge.ui.importers.editor import Draft, Editor

_SAYS_NOTHING_OF_THE_BUILD = {"task_type", "quantizable", "quantized", "model_stages"}
_MAIN_KEYS = {
    "caffe": "caffe_weights",
    "tf": "tf_model",
    "mxnet": "mxnet_weights",
    "onnx": "onnx_model",
    "kaldi": "kaldi_model",
    "paddle": "paddle_model",
}
_FOLDERS = {"FP16": ("FP16",), "FP32": ("FP32",), "INT8": ("FP16-INT8", "FP32-INT8")}


def _inputs(described: Described) -> dict[str, str]:
    """Return the options that the zoo's converter makes of `input_info`."""
    items = described.input_info
    options = {
        "input": ",".join(str(item.name) for item in items),
        "input_shape": ",".join(str(item.shape).replace(" ", "") for item in items if item.shape),
        "layout": ",".join(f"{item.name}({item.layout})" for item in items if item.layout),
    }
    return {name: value for name, value in options.items() if value}


def _ready_made(draft: Draft, described: Described) -> None:
    """Draft one of Intel's own models, which come as IR with a folder for each precision."""
    names = {name.partition("/")[0]: name for name in described.downloads() if name.endswith(".xml")}
    chosen = {
        ours: next((names[folder] for folder in theirs if folder in names), None) for ours, theirs in _FOLDERS.items()
    }
    irs = {
        precision: {"model": described.download(name), "weights": described.download(f"{name[:-4]}.bin")}
        for precision, name in chosen.items()
        if name
    }
    if not names:
        draft.obstacle = "it has neither model_optimizer_args nor an IR among its files."
        return
    main = next((name for name in chosen.values() if name), min(names.values()))
    draft.table |= {"model": described.download(main), "weights": described.download(f"{main[:-4]}.bin")}
    draft.table["irs"] = {precision: ir for precision, ir in irs.items() if chosen[precision] != main}
    if chosen["INT8"] == main:
        draft.table |= {"precisions": ["INT8"], "irs": irs}
    elif draft.table["irs"]:
        precisions = [precision for precision in chosen if chosen[precision]]
        draft.remarks.append(f"To build each of Intel's IRs: precisions = {json.dumps(precisions)}")
    for name in set(names.values()) - {main, *chosen.values()}:
        draft.remarks.append(f"{name} is the same model at a precision that the entry has already.")
    draft.table["inputs"] = [
        {
            "name": str(item.name),
            "shape": item.shape if item.shape and min(item.shape) > 0 else None,
            "layout": item.layout,
        }
        for item in described.input_info
        if item.layout is None or re.fullmatch("[A-Z]{1,6}", item.layout)
    ]


def _converted(draft: Draft, described: Described, path: Path, editor: Editor, consent: bool) -> None:
    def locate(_: str, value: Any) -> Any:
        variable, _, rest = str(value).replace("{", "").replace("}", "").partition("/")
        if variable == "$config_dir":
            if not (path.parent / rest).exists():
                draft.remarks.append(f"{editor.relative(path.parent / rest)} is missing; get it from the zoo's folder")
            return editor.relative(path.parent / rest)
        if variable in ("$mo_dir", "$mo_ext_dir"):
            return posixpath.basename(rest)
        return described.download(rest) if variable == "$dl_dir" else None

    (source, options), framework = described.options(), described.framework
    scripted = described.conversion_to_onnx_args or (path.parent / PRE_CONVERT).exists()
    stem = source.partition("/")[2].rpartition(".")[0]
    if source.startswith("$conv_dir/") and framework in ("pytorch", "tf") and scripted:
        framework = "omz"
        draft.table |= {"omz_model": editor.relative(path), "run_downloaded_code": consent or None}
        if not consent:
            draft.remarks.append("The zoo builds it by running Python code. To allow that: run_downloaded_code = true")
    elif (main := locate("", source)) is None or framework not in _MAIN_KEYS:
        draft.obstacle = (
            f"its source, {source}, is not among its downloads: the zoo makes it from a {framework} model by a script. "
            "Run the zoo's omz_converter, then `irforge add` the file that it makes."
        )
        return
    else:
        if framework == "caffe":
            draft.table["caffe_model"] = locate("", options.pop("input_proto", f"$dl_dir/{stem}.prototxt"))
        draft.table["tf_meta" if source.endswith(".meta") else _MAIN_KEYS[framework]] = main
    if framework == "mxnet":
        options.setdefault("input_symbol", f"$dl_dir/{stem.rpartition('-')[0]}-symbol.json")
    stated = _inputs(described) | ({"input": options["input"]} if "input" in options else {})
    mo_arguments.carry(draft, stated | options | stated, framework, locate)


def read(content: dict[str, Any], path: Path, editor: Editor, *, consent: bool = False) -> tuple[Draft, Described]:
    draft = Draft(path.absolute().parent.name if path.stem == "model" else path.stem)
    described = Described.of(content, path)
    for key in content.keys() - {*Described.__struct_fields__, *_SAYS_NOTHING_OF_THE_BUILD}:
        draft.left_out(str(key))
    for name, download in described.downloads().items():
        if not download:
            draft.left_out(f"files.{name}", "it has no URL")
    for kind in {step.type for step in described.postprocessing} - {"unpack_archive", "regex_replace"}:
        draft.left_out(f"postprocessing.{kind}")
    if described.model_optimizer_args:
        _converted(draft, described, path, editor, consent)
    else:
        _ready_made(draft, described)
    sentence = re.split(r"(?<=[a-z)`\"]{2}\.) ", " ".join(described.description.split()))[0]
    draft.table |= {"description": sentence or None, "license": described.license}
    if isinstance(labels := described.model_info.get("labels"), list) and not draft.obstacle:
        draft.table["labels"] = editor.write_labels(list(map(str, labels)), draft)
    return draft, described
