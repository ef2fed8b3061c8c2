"""Puts a source into the form that the converters read, or says why that cannot be done."""

from pathlib import Path

from ...contracts import SourceModel
from ..caffe import preparing as caffe
from ..kaldi import preparing as kaldi
from ..mxnet import preparing as mxnet
from ..tflite import preparing as tflite


def _rewrite_text(path: Path) -> None:
    """Drop a byte order mark and Windows' line ends, which the converters do not take."""
    path.write_text(path.read_text("utf-8-sig", "replace"), "utf-8")


def prepare(request: SourceModel) -> tflite.Prepared:
    """Edit the source in place, and return what its converted form must be told of that."""
    form = request["form"]
    if form["framework"] == "caffe":
        caffe.prepare(request["params"])
    elif form["framework"] == "mxnet":
        _rewrite_text(Path(path := "in/model-symbol.json"))
        mxnet.prepare(path, request["params"])
    elif form["framework"] == "kaldi":
        kaldi.prepare(form)
    elif form["framework"] == "tflite":
        return tflite.prepare(Path("in/model.tflite"), request["params"])
    elif form.get("format") == "text":
        _rewrite_text(Path("in/model.pbtxt"))
    return tflite.Prepared()
