"""TensorFlow Lite."""

from irforge.rules.context import Context
from irforge.rules.frameworks.base import own
from irforge.rules.products import Source, Tool
from irforge.spec.manifest.model import Model


def gather(ctx: Context, model: Model) -> Source:
    files = {"model.tflite": own(ctx, model, "tflite_model", "tflite").file}
    reference = Tool("references.tflite", "mo-tensorflow", ("references.tensorflow",))
    return Source(files, {"framework": "tflite", "path": "model.tflite"}, reference)
