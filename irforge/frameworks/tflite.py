"""TensorFlow Lite."""

from typing import TYPE_CHECKING

from irforge.frameworks.base import Source, Tool, own

if TYPE_CHECKING:
    from irforge.steps.job import Job

KEYS: tuple[tuple[str, ...], ...] = (("tflite_model",),)
OVC = True
SECONDS = 0.2


def gather(job: "Job") -> Source:
    files = {"model.tflite": own(job, "tflite_model", "tflite").file}
    reference = Tool("references.tflite", "mo-tensorflow", ("references.tensorflow",))
    return Source(files, {"framework": "tflite", "path": "model.tflite"}, reference)
