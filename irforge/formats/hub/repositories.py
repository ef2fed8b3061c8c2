"""Which files of a Hugging Face repository make up its model. Code and pickles never do."""

import re
from collections.abc import Collection

from irforge.base.errors import TaskError

_WEIGHTS = r"model(-\d+-of-\d+)?\.safetensors"
_CONFIGS = r"config\.json|preprocessor_config\.json|modules\.json|model\.safetensors\.index\.json|\d+_\w+/config\.json"
_OTHER_MODELS = (".onnx", ".tflite", ".keras", ".pt2", ".pdmodel", ".blob")


def needed(names: Collection[str], label: str) -> list[str]:
    if "config.json" in names and any(re.fullmatch(_WEIGHTS, name) for name in names):
        return sorted(name for name in names if re.fullmatch(f"{_WEIGHTS}|{_CONFIGS}", name))
    lacking = "model.safetensors" if "config.json" in names else "config.json"
    advice = "It must be a transformers or timm model."
    if others := sorted((name for name in names if name.endswith(_OTHER_MODELS)), key=len):
        advice = f"Name a model's file in it, such as {label}/{others[0]}."
    elif "pytorch_model.bin" in names and "config.json" in names:
        advice = (
            "Its pytorch_model.bin is a pickle, which irforge never loads. If you trust it, load the model yourself, "
            "and write it with model.save_pretrained(folder), or for timm with\n"
            "  timm.models.save_for_hf(model, folder, safe_serialization=True)"
        )
    raise TaskError(f"{label} has no {lacking}. {advice}", key="hf_model")
