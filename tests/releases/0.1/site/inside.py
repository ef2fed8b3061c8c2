from pathlib import Path

import openvino


def run(options):
    Path("out/packed").write_bytes(options["label"].encode() + Path("in/part").read_bytes())
    return {"notes": ["Boxed."]}


def load(options):
    model = openvino.Core().compile_model("in/model.xml", "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    return lambda inputs: {"scores": model(inputs)[0]}
