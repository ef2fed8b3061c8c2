"""Loads a transformers or timm model from its configs and safetensors. No code of its repository is ever run."""

from __future__ import annotations

import functools
import inspect
import json
import os
from pathlib import Path
from typing import Any

os.environ["HF_HUB_OFFLINE"] = os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

import torch
from PIL import Image

from ...contracts import Failure, Nothing, Params
from .. import asked
from ..failures import NeedsTorchExport, NotExported, NotLoaded, while_loading
from . import processors
from .contracts import DESCRIBE_HUB, HubFacts, HubInput, Pictures

FOLDER = Path("in/hub")
_CONFIG = f"{FOLDER}/config.json"
_TOKENS, _AUDIO_SAMPLES, _USUAL_SIDE = 128, 16000, 224
_INTERPOLATIONS = {"nearest": "NEAREST", "bicubic": "CUBIC", "lanczos": "LANCZOS4", "box": "AREA"}
_POOLINGS = ("cls_token", "mean_tokens", "max_tokens")


def _json(name: str) -> Any:
    return json.loads((FOLDER / name).read_bytes())


def _timm_facts(config: dict[str, Any], measure: bool) -> HubFacts:
    from timm.data import ImageNetInfo, create_transform, infer_imagenet_subset, resolve_data_config

    pretrained = config.get("pretrained_cfg", config)
    channels, height, width = pretrained["input_size"]
    classes = config.get("num_classes", pretrained.get("num_classes", 0))
    labels = config.get("label_names") or pretrained.get("label_names") or []
    if not labels and (subset := infer_imagenet_subset({"num_classes": classes})):
        labels = ImageNetInfo(subset).label_descriptions()
    process = create_transform(**resolve_data_config(pretrained_cfg=pretrained))
    interpolation = _INTERPOLATIONS.get(pretrained.get("interpolation", ""), "LINEAR")
    measure = measure and len(pretrained["mean"]) == channels
    pictures = processors.measured(process, channels, interpolation) if measure else None
    inputs = [HubInput(name="pixel_values", shape=[1, channels, height, width], range=None)]
    return {"inputs": inputs, "pictures": pictures, "labels": labels, "task": "classification" if classes else None}


def _architecture() -> tuple[Any, Any]:
    """Return the config, and the class of transformers' own that it names."""
    import transformers

    stated = _json("config.json")
    name = (stated.get("architectures") or [None])[0]
    unknown = stated.get("model_type") not in transformers.CONFIG_MAPPING or not hasattr(
        transformers, name or "AutoModel"
    )
    if unknown or (stated.get("auto_map") and not name):
        raise NeedsTorchExport(
            f"transformers does not define {name or str(stated.get('model_type'))}, and irforge never runs a "
            "repository's own code. If you trust it, load the model yourself,"
        )
    config = transformers.AutoConfig.from_pretrained(FOLDER, trust_remote_code=False)
    if name and not (FOLDER / "modules.json").exists():
        return config, getattr(transformers, name)
    return config, transformers.MODEL_MAPPING[type(config)]


def _processed(config: Any, measure: bool) -> tuple[list[int], Pictures | None]:
    """Return the shape that the model's own processor gives a square picture, and what it does to it."""
    import transformers

    channels = getattr(config, "num_channels", 3)
    if not (FOLDER / "preprocessor_config.json").exists():
        side = getattr(config, "image_size", _USUAL_SIDE)
        return [1, channels, *([side, side] if isinstance(side, int) else side)], None
    processor = transformers.AutoImageProcessor.from_pretrained(FOLDER, trust_remote_code=False)

    def process(picture: Any) -> Any:
        return processor(images=picture, return_tensors="pt")["pixel_values"]

    interpolation = _INTERPOLATIONS.get(Image.Resampling(getattr(processor, "resample", 2)).name.lower(), "LINEAR")
    picture = Image.new("RGB" if channels == 3 else "L", (_USUAL_SIDE, _USUAL_SIDE))
    return list(process(picture).shape), processors.measured(process, channels, interpolation) if measure else None


def _token_inputs(config: Any, taken: Any) -> list[HubInput]:
    # XLNet has -1 for no limit. RoBERTa's family counts its positions from after its padding token, 1.
    positions = getattr(config, "max_position_embeddings", -1) - 2 * (getattr(config, "pad_token_id", None) == 1)
    shape = [1, positions if 0 < positions < _TOKENS else _TOKENS]
    ranges = {"input_ids": [0, config.vocab_size - 1], "attention_mask": [0, 1]}
    if getattr(config, "type_vocab_size", 0) > 1:
        ranges["token_type_ids"] = [0, 1]
    return [HubInput(name=name, shape=shape, range=span) for name, span in ranges.items() if name in taken]


def _transformers_facts(measure: bool) -> HubFacts:
    config, kind = _architecture()
    taken, main, pictures = inspect.signature(kind.forward).parameters, kind.main_input_name, None
    if "decoder_input_ids" in taken:
        raise NeedsTorchExport(
            f"{kind.__name__} decodes step by step, which one blob cannot do. Take its encoder or its decoder alone,"
        )
    if main == "pixel_values":
        shape, pictures = _processed(config, measure)
        inputs = [HubInput(name=main, shape=shape, range=None)]
    elif main == "input_values":
        inputs = [HubInput(name=main, shape=[1, _AUDIO_SAMPLES], range=None)]
    elif main == "input_ids" and "pixel_values" not in taken:
        inputs = _token_inputs(config, taken)
    else:
        raise NeedsTorchExport(
            f"The model takes {'both pictures and text' if main == 'input_ids' else str(main)}, and irforge can "
            "make up inputs only for pictures, tokens or sound. Load it yourself,"
        )
    labels = [config.id2label.get(index, str(index)) for index in range(max(config.id2label or [-1]) + 1)]
    classifies = "Classification" in kind.__name__ and "Token" not in kind.__name__ and len(labels) > 1
    return {
        "inputs": inputs,
        "pictures": pictures,
        "labels": labels if "For" in kind.__name__ and not labels[0].startswith("LABEL_") else [],
        "task": "classification" if classifies else "segmentation" if "Semantic" in kind.__name__ else None,
    }


def _is_timm() -> bool:
    config = _json("config.json")
    return "architecture" in config and config.get("model_type", "timm_wrapper") == "timm_wrapper"


def facts(*, measure: bool) -> HubFacts:
    """Return what the configs say, and with `measure` also what the model's processor does to a picture."""
    try:
        return _timm_facts(_json("config.json"), measure) if _is_timm() else _transformers_facts(measure)
    except Failure:
        raise
    except Exception as error:
        raise NotLoaded(f"{type(error).__name__}: {error}", "transformers or timm", _CONFIG) from error


@DESCRIBE_HUB.serve
def run(_: Nothing) -> HubFacts:
    return facts(measure=True)


def _sentence_steps() -> list[str]:
    """Return what sentence-transformers does after the model: a pooling, and perhaps "Normalize"."""
    steps = []
    for module in _json("modules.json")[1:] if (FOLDER / "modules.json").exists() else ():
        kind = module["type"].rpartition(".")[2]
        if kind == "Pooling":
            pooling = _json(f"{module['path']}/config.json")
            modes = [key[13:] for key, on in pooling.items() if key.startswith("pooling_mode_") and on]
            kind = " and ".join(
                modes or [name for name in _POOLINGS if name.startswith(pooling.get("pooling_mode", "?"))]
            )
        if kind not in (*_POOLINGS, "Normalize"):
            raise NeedsTorchExport(
                f"irforge does not have the sentence-transformers module {kind}. Load the model yourself,"
            )
        steps.append(kind)
    return steps


def _embedding(tokens: Any, mask: Any, steps: list[str]) -> Any:
    mask = mask.unsqueeze(-1).to(tokens.dtype)
    if steps[0] == "mean_tokens":
        pooled = (tokens * mask).sum(1) / mask.sum(1).clamp(min=1)
    else:
        pooled = tokens[:, 0] if steps[0] == "cls_token" else (tokens + (mask - 1) * 1e4).amax(1)
    return torch.nn.functional.normalize(pooled, dim=1) if "Normalize" in steps else pooled


def _pretrained() -> tuple[Any, list[str]]:
    """Return the model, and any outputs whose weights it lacks."""
    if _is_timm():
        import timm

        return timm.create_model(f"local-dir:{FOLDER}", pretrained=True, exportable=True), []
    config, kind = _architecture()
    config.use_cache = False
    # Named here, as a config could name a kernel to fetch from the Hub.
    load = functools.partial(
        kind.from_pretrained, FOLDER, config=config, dtype=torch.float32, use_safetensors=True, output_loading_info=True
    )
    try:
        model, loading = load(attn_implementation="sdpa")
    except ValueError:  # The model lacks it, or a part does, such as a backbone.
        model, loading = load(attn_implementation="eager")
    absent = sorted(name for name in loading["missing_keys"] if not name.endswith("masked_spec_embed"))
    if needed := [name for name in absent if not name.startswith("pooler.")]:  # It would make them up at random.
        raise Failure(
            f"The safetensors lack weights that {kind.__name__} needs, such as {needed[0]}. Check that config.json "
            "goes with them."
        )
    return model, ["pooler_output"] if absent else []


class Model(torch.nn.Module):  # type: ignore[misc]
    """Wraps a Hub model so that it takes its inputs by name, and gives a dict of tensors."""

    def __init__(self, params: Params) -> None:
        super().__init__()
        inputs = facts(measure=False)["inputs"]
        shapes = asked.shapes(params, {declared["name"]: declared["shape"] for declared in inputs})
        self.examples = {}
        self._open = {name: [axis for axis, n in enumerate(shape or ()) if n < 0] for name, shape in shapes.items()}
        for declared in inputs:  # Export takes an axis of size 1 as fixed.
            name, usual = declared["name"], declared["shape"] + [2] * 8
            shape = [size if size > 0 else max(2, usual[axis]) for axis, size in enumerate(shapes[name] or ())]
            self.examples[name] = torch.ones(shape, dtype=torch.int64 if declared["range"] else torch.float32)
        self._steps, self._timm = _sentence_steps(), _is_timm()
        with while_loading("timm" if self._timm else "transformers", _CONFIG):
            self.model, self._left_out = _pretrained()
        self.eval().requires_grad_(False)

    def forward(self, **inputs: Any) -> dict[str, Any]:
        if self._timm:
            return {"logits" if self.model.num_classes else "features": self.model(inputs["pixel_values"])}
        outputs = {
            name: value for name, value in self.model(**inputs, return_dict=True).items() if torch.is_tensor(value)
        }
        if self._steps:
            return {
                "sentence_embedding": _embedding(outputs["last_hidden_state"], inputs["attention_mask"], self._steps)
            }
        inner = [name for name in outputs if "hidden_state" in name and any("logits" in other for other in outputs)]
        return {name: tensor for name, tensor in outputs.items() if name not in (*inner, *self._left_out)}

    def _pool_globally(self) -> None:
        """Replace each pooling whose window is larger than its input, which EfficientNet has and OpenVINO refuses."""
        pools = {module: name for name, module in self.named_modules() if isinstance(module, torch.nn.AvgPool2d)}

        def replace(pool: Any, inputs: Any) -> None:
            if not pool.padding and isinstance(pool.kernel_size, int) and pool.kernel_size > max(inputs[0].shape[-2:]):
                self.set_submodule(pools[pool], torch.nn.AdaptiveAvgPool2d(1))

        if hooks := [pool.register_forward_pre_hook(replace) for pool in pools if pool.ceil_mode]:
            self(**self.examples)
        for hook in hooks:
            hook.remove()

    def exported(self) -> Any:
        self._pool_globally()
        collection = torch.export.ShapesCollection()
        for name, axes in self._open.items():
            collection[self.examples[name]] = dict.fromkeys(axes, torch.export.Dim.AUTO)
        dynamic = collection if any(self._open.values()) else None
        try:
            return torch.export.export(self, (), self.examples, dynamic_shapes=dynamic)
        except Exception as error:
            raise NotExported(str(error), "torch.export") from error
