"""Caffe: a prototxt and its weights."""

from typing import TYPE_CHECKING

from irforge.frameworks.base import Source, Tool, own

if TYPE_CHECKING:
    from irforge.steps.job import Job

KEYS: tuple[tuple[str, ...], ...] = (("caffe_model", "caffe_weights"),)
OVC = False
SECONDS = 0.5


def gather(job: "Job") -> Source:
    files = {
        "model.prototxt": own(job, "caffe_model", "prototxt").file,
        "model.caffemodel": own(job, "caffe_weights", "caffemodel").file,
    }
    return Source(files, {"framework": "caffe", "path": "model.caffemodel"}, Tool("references.caffe", "openvino"))
