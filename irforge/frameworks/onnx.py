"""ONNX, with any external data."""

import posixpath
from typing import TYPE_CHECKING

from irforge.errors import TaskError
from irforge.files import stays_inside
from irforge.frameworks.base import Found, Source, Tool, checked, own

if TYPE_CHECKING:
    from irforge.steps.job import Job

KEYS: tuple[tuple[str, ...], ...] = (("onnx_model",),)
OVC = True
SECONDS = 0.2


def gather(job: "Job") -> Source:
    return with_external_data(job, own(job, "onnx_model", "onnx"), "onnx_model")


def with_external_data(job: "Job", model: Found, key: str) -> Source:
    from irforge.sources import protobuf

    with protobuf.mapped(model.path) as content:
        names = [posixpath.normpath(name.replace("\\", "/")) for name in protobuf.onnx_external_files(content)]
    files = {}
    for name in names:
        if not stays_inside(name):
            raise TaskError(
                f"{model.file.label} keeps weights in {name}, outside its folder. Export it with its data beside it.",
                key=key,
            )
        if not (path := model.path.parent / name).exists():
            raise TaskError(
                f"{model.file.label} keeps weights in {job.label(path)}, which is missing. Put that file there.",
                key=key,
            )
        files[f"onnx/{name}"] = checked(job, path, key).file
    main = "onnx/model.onnx" if "onnx/model.onnx" not in files else "onnx/irforge-model.onnx"
    form = {"framework": "onnx", "path": main}
    return Source(files | {main: model.file}, form, Tool("references.onnx", "openvino"))
