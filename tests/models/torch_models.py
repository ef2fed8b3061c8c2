"""Exports today's architectures with today's PyTorch: `python torch_models.py FOLDER`."""

import sys

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import nn


class Basic(nn.Module):
    def __init__(self, before, after):
        super().__init__()
        stride = 1 if before == after else 2
        self.conv1, self.bn1 = nn.Conv2d(before, after, 3, stride, 1, bias=False), nn.BatchNorm2d(after)
        self.conv2, self.bn2 = nn.Conv2d(after, after, 3, 1, 1, bias=False), nn.BatchNorm2d(after)
        shortcut = [nn.Conv2d(before, after, 1, 2, bias=False), nn.BatchNorm2d(after)] if stride == 2 else []
        self.downsample = nn.Sequential(*shortcut)

    def forward(self, x):
        return (self.bn2(self.conv2(self.bn1(self.conv1(x)).relu())) + self.downsample(x)).relu()


def resnet18():
    """timm/resnet18.a1_in1k, with its published weights."""
    net = nn.Sequential()
    stem = {"conv1": nn.Conv2d(3, 64, 7, 2, 3, bias=False), "bn1": nn.BatchNorm2d(64), "act": nn.ReLU()}
    sizes = [(64, 64), (64, 128), (128, 256), (256, 512)]
    body = {f"layer{n}": nn.Sequential(Basic(a, b), Basic(b, b)) for n, (a, b) in enumerate(sizes, 1)}
    head = {"mean": nn.AdaptiveAvgPool2d(1), "flat": nn.Flatten(), "fc": nn.Linear(512, 1000)}
    for name, module in (stem | {"pool": nn.MaxPool2d(3, 2, 1)} | body | head).items():
        net.add_module(name, module)
    net.load_state_dict(load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")))
    return net


class Inverted(nn.Module):
    def __init__(self, before, inner, after, kernel, stride):
        super().__init__()
        depthwise = nn.Conv2d(inner, inner, kernel, stride, kernel // 2, groups=inner)
        self.expand = nn.Sequential(
            nn.Conv2d(before, inner, 1), nn.BatchNorm2d(inner), nn.Hardswish(), depthwise, nn.Hardswish()
        )
        squeeze = [nn.AdaptiveAvgPool2d(1), nn.Conv2d(inner, 8, 1), nn.ReLU(), nn.Conv2d(8, inner, 1), nn.Hardsigmoid()]
        self.gate, self.project = nn.Sequential(*squeeze), nn.Conv2d(inner, after, 1)

    def forward(self, x):
        inner = self.expand(x)
        y = self.project(inner * self.gate(inner))
        return x + y if x.shape == y.shape else y


def mobilenet_v3():
    blocks = [
        Inverted(*sizes) for sizes in ((16, 16, 16, 3, 2), (16, 72, 24, 3, 2), (24, 88, 24, 5, 1), (24, 96, 40, 5, 2))
    ]
    head = [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(40, 64), nn.Hardswish(), nn.Linear(64, 10)]
    return nn.Sequential(nn.Conv2d(3, 16, 3, 2, 1), nn.Hardswish(), *blocks, *head)


class ChannelsLast(nn.Sequential):
    def forward(self, x):
        return super().forward(x.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)


class Next(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.depthwise, self.gamma = (
            nn.Conv2d(width, width, 7, padding=3, groups=width),
            nn.Parameter(torch.rand(width, 1, 1)),
        )
        self.mlp = ChannelsLast(
            nn.LayerNorm(width, 1e-6), nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        )

    def forward(self, x):
        return x + self.gamma * self.mlp(self.depthwise(x))


def convnext():
    first = [nn.Conv2d(3, 32, 4, 4), ChannelsLast(nn.LayerNorm(32)), Next(32), Next(32)]
    second = [ChannelsLast(nn.LayerNorm(32)), nn.Conv2d(32, 64, 2, 2), Next(64), nn.GroupNorm(8, 64)]
    return nn.Sequential(*first, *second, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.LayerNorm(64), nn.Linear(64, 10))


class Vit(nn.Module):
    def __init__(self):
        super().__init__()
        self.patches, self.head = nn.Conv2d(3, 64, 32, 32), nn.Sequential(nn.LayerNorm(64), nn.Linear(64, 10))
        self.token, self.places = nn.Parameter(torch.randn(1, 1, 64)), nn.Parameter(torch.randn(1, 50, 64))
        self.attend = nn.ModuleList(nn.Sequential(nn.LayerNorm(64), nn.Linear(64, 192)) for _ in range(2))
        self.mix = nn.ModuleList(
            nn.Sequential(nn.LayerNorm(64), nn.Linear(64, 128), nn.GELU(), nn.Linear(128, 64)) for _ in range(2)
        )

    def forward(self, x):
        x = torch.cat([self.token, self.patches(x).flatten(2).transpose(1, 2)], 1) + self.places
        mask = torch.ones(50, 50, dtype=torch.bool).tril(20)
        for attend, mix in zip(self.attend, self.mix, strict=True):
            query, key, value = attend(x).reshape(1, 50, 3, 4, 16).permute(2, 0, 3, 1, 4)
            x = x + nn.functional.scaled_dot_product_attention(query, key, value, mask).transpose(1, 2).flatten(2)
            x = x + mix(x)
        return self.head(x[:, 0])


if __name__ == "__main__":
    for name, make in {"resnet18": resnet18, "mobilenet": mobilenet_v3, "convnext": convnext, "vit": Vit}.items():
        torch.manual_seed(0)
        example = (torch.zeros(1, 3, 224, 224),)
        torch.onnx.export(
            make().eval(), example, f"{sys.argv[1]}/{name}.onnx", opset_version=20, dynamo=True, output_names=["scores"]
        )
