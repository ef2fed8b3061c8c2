"""Saves public transformers as PyTorch programs. It runs in the pytorch toolchain: `python THIS FOLDER NAME...`."""

import sys
from typing import Any

import timm
import torch
import transformers


class Output(torch.nn.Module):  # type: ignore[misc]
    """A model's first result."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, value: Any) -> Any:
        return self.model(value)[0]


def vit() -> tuple[Any, list[int]]:
    model = transformers.ViTForImageClassification.from_pretrained("google/vit-base-patch16-224")
    return Output(model), [1, 3, 224, 224]


def mobilevit() -> tuple[Any, list[int]]:
    """With seeded weights, and statistics that keep its values in a trained model's range."""
    torch.manual_seed(0)
    model = timm.create_model("mobilevit_xxs", exportable=True)
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
        if isinstance(module, (torch.nn.Linear, torch.nn.LayerNorm)):
            torch.nn.init.normal_(module.bias, std=0.1)
        if isinstance(module, torch.nn.LayerNorm):
            torch.nn.init.normal_(module.weight, mean=1, std=0.1)
    with torch.no_grad():
        model.train()(torch.rand(2, 3, 256, 256) * 255)
    return model, [1, 3, 256, 256]


def whisper() -> tuple[Any, list[int]]:
    return Output(transformers.WhisperModel.from_pretrained("openai/whisper-tiny").encoder), [1, 80, 3000]


if __name__ == "__main__":
    for name in sys.argv[2:]:
        model, shape = {"vit": vit, "mobilevit": mobilevit, "whisper": whisper}[name]()
        program = torch.export.export(model.float().eval().requires_grad_(False), (torch.zeros(shape),))
        torch.export.save(program, f"{sys.argv[1]}/{name}.pt2")
