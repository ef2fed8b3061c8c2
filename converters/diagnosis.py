"""Turns the converters' common failures into a cause and a remedy."""

from __future__ import annotations

import re

from .protocol import Failure, Unreadable, gist

_CUT = "Cut the model before or after it with mo_params.input or mo_params.output"
_AGAIN = "It may be cut short, like half a download: download or export it again"

# A pattern, the message (with the pattern's groups), the key to blame, and whether another converter could help.
_KNOWN: list[tuple[str, str, str | None, bool]] = [
    (
        r"(?:No conversion rule found for operations?|[Nn]o translator found for(?: operation\(s\))?"
        r"|does not support the following ONNX operations):? ([^\n]+)",
        f"The converter has no rule for the operation {{0}}. {_CUT}, or export the model without it.",
        None,
        True,
    ),
    (
        r"Found custom layer \"([^\"]+)\"|Unsupported operations?:? ?([^\n]*)|Operation '([^']+)' not supported",
        f"Model Optimizer does not know the layer or operation {{0}}. {_CUT}, or add it with mo_params.extensions.",
        None,
        True,
    ),
    (
        r"has no field named \"(\w+)\"",
        'The prototxt uses "{0}", which comes from a fork of Caffe. Remove it, or give that fork\'s caffe_pb2.py '
        "folder as mo_params.caffe_parser_path.",
        None,
        False,
    ),
    (
        r"(?:No node with name|Cannot find (?:a )?(?:tensor|node)[^\n]*? name|Input with name) \"?([^\s\"]+)",
        'The model has nothing named "{0}". Check the names in mo_params; `irforge add` lists inputs and outputs.',
        "mo_params",
        False,
    ),
    (r"Invalid NDArray file format", f"MXNet cannot read the weights file. {_AGAIN}.", None, False),
    (
        r"Incorrect weights in bin file",
        f"The .bin does not hold the weights that the .xml lists. {_AGAIN}.",
        None,
        False,
    ),
    (r"Unexpected end of Kaldi model", f"The Kaldi model ends too early. {_AGAIN}.", None, False),
    (
        r"Shape is not defined for output|Not all output shapes were inferred|shape for input node .* is not|"
        r"Cannot infer shapes? .*? for node \"data\"|Stopped shape/value propagation at \"data\"",
        'The model does not state its input\'s shape. Add it: mo_params = {{ input_shape = "[1,3,224,224]" }}.',
        "mo_params",
        False,
    ),
]


def explain(error: BaseException, log: str = "") -> Failure:
    """`log` is what the converter logged before it raised."""
    if isinstance(error, Failure):
        return error
    text, cause = f"{error}\n{log}", error.__cause__
    while cause:
        text, cause = f"{text}\n{cause}", cause.__cause__
    for pattern, message, key, retry in _KNOWN:
        if match := re.search(pattern, text):
            found = next((group for group in match.groups() if group), "").strip(" .")
            return (Unreadable if retry else Failure)(message.format(found), key)
    summary = gist(text, lines=4)
    if operation := re.search(
        r"failed for (\S+) operation|^-- (\S+) with a message|<Node\((\w+)\)", text, re.MULTILINE
    ):
        name = next(group for group in operation.groups() if group)
        summary = f"its operation {name} fails.\n" + "\n".join(
            s for s in summary.split("\n") if "with a message" not in s
        )
    if re.search(r"shape|dimension|rank", summary, re.IGNORECASE):
        advice = (
            'Give every input its right, fixed shape, and freeze any that picks a branch: input = "x[1,8],flag->1".'
        )
    else:
        advice = f"If it names an operation: {_CUT[0].lower()}{_CUT[1:]}, or export the model again."
    return Unreadable(f"The model cannot be converted: {summary}\n{advice}")
