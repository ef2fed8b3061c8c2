"""Caffe: a prototxt and its weights."""

from irforge.rules.context import Context
from irforge.rules.frameworks.base import own
from irforge.rules.products import Source, Tool
from irforge.spec.manifest.model import Model


def gather(ctx: Context, model: Model) -> Source:
    files = {
        "model.prototxt": own(ctx, model, "caffe_model", "prototxt").file,
        "model.caffemodel": own(ctx, model, "caffe_weights", "caffemodel").file,
    }
    reference = Tool("references.caffe", "openvino", traces=True)
    outline = Tool("outlines.caffe", "openvino")
    return Source(
        files, {"framework": "caffe", "path": "model.caffemodel"}, reference, mo_warm="caffe", outline=outline
    )
