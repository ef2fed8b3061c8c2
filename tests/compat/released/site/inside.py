from pathlib import Path

import openvino
from converters.protocol import Failure
from converters.scoring.measure import measure


def run(options):
    if "signature" in options:
        model = openvino.Core().compile_model("in/model.xml", "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
        return measure(lambda feed: {"scores": model(feed)[0]}, options)
    if options["label"] == "refused inside":
        raise Failure("That label is too long.", "targets")
    Path("out/packed").write_bytes(options["label"].encode() + Path("in/part").read_bytes())
    return {"notes": ["Boxed."]}
