"""Open Model Zoo's model.yml."""

import posixpath
from pathlib import Path
from typing import Any

from irforge.ui.importers import mo_arguments
from irforge.ui.importers.editor import Draft, Editor

_READ = {"files", "postprocessing", "model_optimizer_args", "framework", "license", "description"}
_MAIN_KEYS = {
    "caffe": "caffe_weights",
    "tf": "tf_model",
    "mxnet": "mxnet_weights",
    "onnx": "onnx_model",
    "kaldi": "kaldi_model",
}


class _Downloads:
    """The manifest's download for each file that the zoo would have put in `$dl_dir`."""

    def __init__(self, content: dict[str, Any], draft: Draft) -> None:
        self.files: dict[str, dict[str, Any]] = {}
        self._archives: list[str] = []
        self._edits: dict[str, list[dict[str, Any]]] = {}
        for item in content["files"]:
            source = item["source"]
            url = source.get("url") if isinstance(source, dict) else source
            checksum = item.get("checksum") or {}
            checksum = checksum if isinstance(checksum, dict) else {"$type": "sha384", "value": checksum}
            sums = {"sha256": item["sha256"]} if "sha256" in item else {checksum["$type"]: checksum.get("value")}
            if url:
                self.files[item["name"]] = {"url": url, **sums, "size": item.get("size")}
            else:
                draft.left_out(f"files.{item['name']}", f"irforge cannot download from {source.get('$type')}")
        for step in content.get("postprocessing") or ():
            if step["$type"] == "unpack_archive":
                self._archives.append(step["file"])
            elif step["$type"] == "regex_replace":
                edit = {key: step[key] for key in ("pattern", "replacement", "count") if key in step}
                self._edits.setdefault(step["file"], []).append(edit)
            else:
                draft.left_out(f"postprocessing.{step['$type']}")

    def spec(self, name: str) -> dict[str, Any] | None:
        edits = {"replace": self._edits.get(name)}
        if name in self.files:
            return self.files[name] | edits
        holders = [a for a in self._archives if a in self.files and name.startswith(posixpath.dirname(a))]
        holders = [a for a in holders if posixpath.basename(a).partition(".")[0] in name] or holders
        if len(holders) != 1:
            return None
        return (
            self.files[holders[0]] | {"member": posixpath.relpath(name, posixpath.dirname(holders[0]) or ".")} | edits
        )


def read(content: dict[str, Any], path: Path, editor: Editor) -> Draft:
    draft = Draft(path.absolute().parent.name if path.stem == "model" else path.stem)
    downloads, framework = _Downloads(content, draft), content.get("framework")

    def locate(_: str, value: Any) -> Any:
        variable, _, rest = str(value).replace("{", "").replace("}", "").partition("/")
        if variable == "$config_dir":
            if not (path.parent / rest).exists():
                draft.remarks.append(f"{editor.relative(path.parent / rest)} is missing; get it from the zoo's folder")
            return editor.relative(path.parent / rest)
        if variable in ("$mo_dir", "$mo_ext_dir"):
            return posixpath.basename(rest)
        return downloads.spec(rest) if variable == "$dl_dir" else None

    pairs = (str(argument).lstrip("-").partition("=") for argument in content.get("model_optimizer_args") or ())
    options: dict[str, Any] = {name: value if equals else True for name, equals, value in pairs}
    if "license" in content:
        draft.remarks.append(f"licence: {content['license']}")
    for key in content.keys() - _READ:
        draft.left_out(str(key))
    if not options:
        return _ready_made(draft, downloads)
    given = next(
        (options.pop(key) for key in ("input_model", "saved_model_dir", "input_meta_graph") if key in options), ""
    )
    if (main := locate("", given)) is None or framework not in _MAIN_KEYS:
        draft.obstacle = (
            f"its source, {given}, is not among its downloads: the zoo makes it from a {framework} model by a script. "
            "Export it to ONNX, then `irforge add` that file."
        )
        return draft
    stem = given.partition("/")[2].rpartition(".")[0]
    if framework == "caffe":
        draft.table["caffe_model"] = locate("", options.pop("input_proto", f"$dl_dir/{stem}.prototxt"))
    draft.table["tf_meta" if given.endswith(".meta") else _MAIN_KEYS[framework]] = main
    if framework == "mxnet":
        options.setdefault("input_symbol", f"$dl_dir/{stem.rpartition('-')[0]}-symbol.json")
    mo_arguments.carry(draft, options, framework, locate)
    return draft


def _ready_made(draft: Draft, downloads: _Downloads) -> Draft:
    """Intel's own models come as IR, a folder for each precision."""
    names = sorted(
        (name for name in downloads.files if name.endswith(".xml")), key=lambda name: not name.startswith("FP16/")
    )
    if not names:
        draft.obstacle = "it has neither model_optimizer_args nor an IR among its files."
        return draft
    draft.table |= {"model": downloads.spec(names[0]), "weights": downloads.spec(f"{names[0][:-4]}.bin")}
    for name in names[1:]:
        draft.left_out(f"files.{name}", "an entry has one source")
    return draft
