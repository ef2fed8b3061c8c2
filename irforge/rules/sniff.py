"""Tells what a file is from its content, and what it is instead when it is not a model."""

import re
from pathlib import Path

from irforge.converters.base import protobuf
from irforge.rules import targets, zipped

_READERS = targets.blob_readers().values()
HEAD_BYTES = 4096
MXNET_MAGIC = (0x112).to_bytes(8, "little")

# What `identify` can answer, with the manifest key that takes it.
KINDS = {
    "prototxt": ("a Caffe prototxt", "caffe_model"),
    "caffemodel": ("Caffe weights", "caffe_weights"),
    "graphdef": ("a TensorFlow graph", "tf_model"),
    "pbtxt": ("a TensorFlow graph in text form", "tf_model"),
    "saved_model": ("a TensorFlow SavedModel", "tf_model"),
    "meta": ("a TensorFlow meta graph", "tf_meta"),
    "params": ("MXNet weights", "mxnet_weights"),
    "symbol": ("an MXNet symbol file", "mo_params.input_symbol"),
    "onnx": ("an ONNX model", "onnx_model"),
    "kaldi": ("a Kaldi model", "kaldi_model"),
    "tflite": ("a TFLite model", "tflite_model"),
    "pt2": ("a PyTorch program", "pytorch_model"),
    "torchscript": ("TorchScript", "pytorch_model"),
    "keras": ("a Keras model", "keras_model"),
    "hdf5": ("a Keras model in HDF5", "keras_model"),
    "paddle": ("a Paddle model", "paddle_model"),
    "pir": ("a Paddle 3 model", "paddle_model"),
    "safetensors": ("a file of safetensors", "hf_model"),
    "ir": ("OpenVINO IR", "model"),
    **{kind: (name, "model") for reader in _READERS for kind, name in reader.KINDS.items()},
    "nn_archive": ("an NN Archive, or another xz file", "model"),
}
_PROTOBUF = ("caffemodel", "graphdef", "saved_model", "meta", "onnx")
_STARTS = (
    ("nn_archive", rb"\A\xfd7zXZ\x00"),
    ("hdf5", rb"\A\x89HDF\r\n"),
    ("paddle", rb"\A\n[\x80-\xff]{0,4}.\x08\x00\x10\xff{9}\x01"),  # Its first block has the parent -1.
    ("pir", rb'\A\s*\{\s*"base_code"\s*:\s*\{\s*"magic"\s*:\s*"pir"'),
    ("safetensors", rb'\A.{4}\x00{4}\{\s*".{0,2000}?"(dtype|format)"\s*:'),
    ("kaldi", rb"\A(\x00B)?\s*<(Nnet3?|TransitionModel)>"),
    ("ir", rb"\A\s*(<\?xml[^>]*>\s*)?(?><!--.*?-->\s*)*<net[\s>]"),
    ("symbol", rb'\A\s*\{.*"(nodes|arg_nodes)"\s*:'),
    ("pbtxt", rb"\A(\s|#[^\n]*\n)*node\s*:?\s*\{"),
    ("prototxt", rb"\A(\s|#[^\n]*\n)*(name|input|layers?|input_shape|input_dim|state|force_backward)\s*[:{]"),
)


def is_web_page(content: protobuf.Buffer) -> bool:
    head = content[:HEAD_BYTES].removeprefix(b"\xef\xbb\xbf")
    return bool(re.match(rb"\s*(<\?xml[^>]*>\s*)?<(!doctype html|html|head|body|Error>)", head, re.IGNORECASE))


def impostor(content: protobuf.Buffer) -> str | None:
    """Say what a file is, and what to do, if it is one of the usual stand-ins for a model."""
    head = content[:HEAD_BYTES].removeprefix(b"\xef\xbb\xbf")
    if not head:
        return "is empty. Download or export it again"
    if head.startswith(b"version https://git-lfs"):
        return "is a Git LFS pointer, not the file itself. Run `git lfs pull`"
    if is_web_page(head):
        return "is an HTML error page, saved in place of the file. Download it again from the raw file's address"
    if head.startswith(b"\x80\x02\x8a\nl\xfc\x9cF"):
        return zipped.checkpoint(content[: 1 << 20])
    if head.startswith((b"PK\x03\x04", b"\x1f\x8b\x08")):
        return "is an archive. Unpack it, and name the model inside"
    return None


def _identify_protobuf(content: protobuf.Buffer) -> str | None:
    top: dict[int, slice | None] = {}
    try:
        for number, span in protobuf.fields(content):
            top.setdefault(number, span)
            if len(top) > 3:
                break
    except ValueError:
        return None
    if 100 in top or (top.get(2) and top.keys() <= {1, 2, 3, 4} and top.get(1, True) and _is_name(content, top.get(1))):
        return "caffemodel"
    if 1 in top and top[1] is None:
        return "saved_model" if top.keys() == {1, 2} else "onnx"
    if not (first := top.get(1)):
        return "onnx" if 7 in top else None
    try:
        inner = next((number for number, _ in protobuf.fields(content, first.start, first.stop)), 0)
    except ValueError:
        return "caffemodel" if top.keys() & {3, 4, 8} else None
    return "graphdef" if inner == 1 and 3 not in top else "meta" if top.get(2) else None


def _is_name(content: protobuf.Buffer, span: slice | None) -> bool:
    return span is None or (span.stop - span.start < 200 and not re.search(rb"[\x00-\x1f]", content[span]))


def identify(content: protobuf.Buffer) -> str | None:
    head = content[: 16 * HEAD_BYTES].removeprefix(b"\xef\xbb\xbf")
    if head[4:8] == b"TFL3":
        return "tflite"
    if head.startswith(MXNET_MAGIC):
        return "params"
    if blob := next(filter(None, (reader.identify(head) for reader in _READERS)), None):
        return blob
    return next((kind for kind, start in _STARTS if re.match(start, head, re.DOTALL)), None) or _identify_protobuf(
        content
    )


def _cut_short(content: protobuf.Buffer, kinds: tuple[str, ...]) -> bool:
    if "kaldi" in kinds:
        return identify(content) == "kaldi" and content.rfind(b"</Nnet") < 0
    if set(kinds) & set(_PROTOBUF) and content[:1] in (b"\x08", b"\x0a", b"\x12", b"\x1a", b"\xa2"):
        try:
            for _ in protobuf.fields(content):
                pass
        except ValueError as error:
            return isinstance(error, protobuf.Truncated) and identify(content) not in kinds
    return False


def examine(path: Path, kinds: tuple[str, ...]) -> tuple[str | None, str | None]:
    """Return the file's kind, and the end of a sentence about it if it is plainly none of those expected."""
    with protobuf.mapped(path) as content:
        kind, problem = zipped.examine(path) if content[:4] == b"PK\x03\x04" else (None, None)
        if not kind and (problem := problem or impostor(content)):
            return None, problem
        if _cut_short(content, kinds):
            return None, f"is cut short at {len(content):,} bytes, like half a download. Download or copy it again"
        kind = kind or identify(content)
    # Two protobuf formats can look alike, and raw weights like anything, so only a clear mismatch is refused.
    if kind and kinds and kind not in kinds and not (kind in _PROTOBUF and kind != "onnx" and "onnx" not in kinds):
        return kind, f"is {KINDS[kind][0]}. Give it as {KINDS[kind][1]}"
    return kind, None
