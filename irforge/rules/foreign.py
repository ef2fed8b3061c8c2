"""Names the formats of model that irforge does not read, each with the way to one that it does."""

import re
from pathlib import Path

_FROM_THE_SOURCE = "Add the model that it was made from, as ONNX, TFLite or another source"
_DARKNET = (
    "a Darknet model",
    "Convert its .cfg and .weights to ONNX, as with demo_darknet2onnx.py of Tianxiaomo/pytorch-YOLOv4, and add that",
)
_BY_CONTENT = {
    rb"\A.{4}ORTM": (
        "in ONNX Runtime's own .ort format, which cannot be converted back",
        "Add the .onnx that it was made from",
    ),
    rb"\A(\s|[#;][^\n]*\n)*\[(net|network)\]": _DARKNET,
    rb"\A7767517\s": ("an ncnn model", _FROM_THE_SOURCE),
    rb"\AGGUF|\Almgg|\Atjgg": ("a GGUF or GGML model", "Add the Hugging Face repository that it was made from"),
    rb"\ARKNN": ("compiled for Rockchip's NPU", _FROM_THE_SOURCE),
    rb"\A\x01HEF": ("compiled for a Hailo chip", _FROM_THE_SOURCE),
    rb"\A(ptrt|ftrt)": ("a TensorRT engine", _FROM_THE_SOURCE),
    rb"\A.{4}ET\d\d": ("an ExecuTorch program", "Save the program with torch.export.save, and add that .pt2"),
    rb'\A\s*\{.*"(modelTopology|weightsManifest)"': (
        "a TensorFlow.js model",
        "Convert it with `python -m tf2onnx.convert --tfjs model.json --output model.onnx`, and add that",
    ),
}
_CORE_ML = ("a Core ML model", _FROM_THE_SOURCE)
_BY_SUFFIX = {
    ".weights": _DARKNET,
    ".mlmodel": _CORE_ML,
    ".mlpackage": _CORE_ML,
    ".mnn": ("an MNN model", _FROM_THE_SOURCE),
    ".dlc": ("a model for Qualcomm's SNPE", _FROM_THE_SOURCE),
    ".kmodel": ("compiled for a Kendryte chip", _FROM_THE_SOURCE),
    ".nb": ("a Paddle Lite model", "Add the .pdmodel that it was made from"),
    **dict.fromkeys(
        (".pkl", ".pickle", ".joblib"),
        ("a pickle, which can run any code, so irforge never loads it", "Export the model in it to ONNX, and add that"),
    ),
}


def named(path: Path, head: bytes, kind: str | None) -> str | None:
    """Return the end of a sentence about a file in one of those formats. `kind` is what it looks like otherwise."""
    by_content = (words for start, words in _BY_CONTENT.items() if re.match(start, head, re.DOTALL))
    trusted = not kind or _BY_SUFFIX.get(path.suffix.lower()) is _CORE_ML  # Core ML's protobuf starts like ONNX's.
    words = next(by_content, None) or (_BY_SUFFIX.get(path.suffix.lower()) if trusted else None)
    return words and "is {}. {}".format(*words)
