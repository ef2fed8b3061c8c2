"""Writes tiny Hub models with random weights, a picture, and what each model's own pipeline makes of that."""

import json

import numpy as np
import timm
import torch
import transformers as hf
from PIL import Image

torch.manual_seed(0)
blocks = np.random.default_rng(0).integers(0, 256, (4, 6, 3), np.uint8)
picture = Image.fromarray(blocks).resize((120, 80), Image.Resampling.BICUBIC)
picture.save("picture.png")

square = {"height": 64, "width": 64}
small = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32}
vit = {**small, "image_size": 64, "patch_size": 16, "initializer_range": 0.1, "num_labels": 5}
efficient = hf.EfficientNetConfig(image_size=64, width_coefficient=0.25, depth_coefficient=0.1, hidden_dim=320)
efficient.initializer_range = 0.3
levit = hf.LevitConfig(image_size=64, hidden_sizes=[32] * 3, num_attention_heads=[2] * 3, depths=[1] * 3)
MODELS = {
    "efficientnet": (
        hf.EfficientNetForImageClassification(efficient),
        hf.EfficientNetImageProcessor(size=square, rescale_factor=1 / 127.5, rescale_offset=True, include_top=True),
    ),
    "deit": (
        hf.DeiTForImageClassification(hf.DeiTConfig(**vit)),
        hf.DeiTImageProcessor(size={"height": 74, "width": 74}, crop_size=square),
    ),
    "levit": (
        hf.LevitForImageClassification(levit),
        hf.LevitImageProcessor(size={"shortest_edge": 64}, crop_size=square),
    ),
    "flipped": (
        hf.ViTForImageClassification(hf.ViTConfig(**vit)),
        hf.MobileViTImageProcessor(size={"shortest_edge": 72}, crop_size=square),
    ),
}
fed = {}
for name, (model, processor) in MODELS.items():
    model.save_pretrained(name), processor.save_pretrained(name)
    fed[name] = processor(images=picture, return_tensors="pt")["pixel_values"][0].tolist()

model = timm.create_model("test_convnext")
model.pretrained_cfg |= {"input_size": (3, 64, 64), "crop_mode": "squash", "crop_pct": 0.8}
timm.models.save_for_hf(model, "squashed", safe_serialization=True)
fed["squashed"] = timm.data.create_transform(**timm.data.resolve_model_data_config(model))(picture).tolist()
with open("fed.json", "w") as file:
    json.dump(fed, file)
