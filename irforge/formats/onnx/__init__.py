"""ONNX, with any external data."""

import posixpath

from irforge.base.errors import TaskError
from irforge.base.files import stays_inside
from irforge.converters.contracts import Form
from irforge.converters.formats.onnx.contracts import DYNAMICALLY_QUANTISED, HARD_GATES
from irforge.rules.context import Context
from irforge.rules.files import Found, checked, file_of
from irforge.rules.products import Source, Tool
from irforge.spec.manifest.model import Model

_WRONG_IN_MO = {DYNAMICALLY_QUANTISED: "a dynamically quantised model", HARD_GATES: "gates with hard sigmoids"}


def gather(ctx: Context, model: Model) -> Source:
    return with_external_data(ctx, file_of(ctx, model, "onnx_model", "onnx"), "onnx_model")


def with_external_data(ctx: Context, found: Found, key: str) -> Source:
    from irforge.converters.base import protobuf

    with protobuf.mapped(found.path) as content:
        names = [posixpath.normpath(name.replace("\\", "/")) for name in protobuf.onnx_external_files(content)]
        wrong_in_mo = next((what for mark, what in _WRONG_IN_MO.items() if content.find(mark) >= 0), None)
    files = {}
    for name in names:
        if not stays_inside(name):
            raise TaskError(
                f"{found.file.label} keeps weights in {name}, outside its folder. Export it with its data beside it.",
                key=key,
            )
        if not ctx.exists(path := found.path.parent / name):
            raise TaskError(
                f"{found.file.label} keeps weights in {ctx.label(path)}, which is missing. Put that file there.",
                key=key,
            )
        files[f"onnx/{name}"] = checked(ctx, path, key).file
    main = "onnx/model.onnx" if "onnx/model.onnx" not in files else "onnx/irforge-model.onnx"
    form: Form = {"framework": "onnx", "path": main}
    reference = Tool("formats.onnx.reference", "openvino", traces=True)
    return Source(
        files | {main: found.file},
        form,
        reference,
        outline=Tool("formats.onnx.outline", "openvino"),
        wrong_in_mo=wrong_in_mo,
    )
