"""From a seed to a graph and its settings."""

from typing import Any

import numpy as np

from benchmarks.random_graphs import head_recipes, token_recipes  # noqa: F401
from benchmarks.random_graphs.graph import Builder, Case
from benchmarks.random_graphs.recipes import RECIPES
from benchmarks.random_graphs.reference import Unfit


def _settings(g: Builder, inputs: list[str], outputs: list[str]) -> dict[str, Any]:
    found = {
        "converter": "mo" if g.chance(0.3) else None,
        "fp16": g.chance(0.5),
        "shaves": g.between(1, 16) if g.chance(0.8) else None,
        "software": g.chance(0.15),
    }
    for name in (*inputs, *outputs):
        array = g.values[name].array
        if array.dtype.kind != "f":
            continue
        if array.ndim in (3, 4) and g.chance(0.25):
            found[f"order:{name}"] = "HWC" if array.ndim == 3 else g.one("NHWC", "NHWC", "NHWC", "NCWH")
        if name in inputs and array.max() > 100:
            found[f"precision:{name}"] = "U8"
        elif g.chance(0.2):
            found[f"precision:{name}"] = "FP32"
    return {key: value for key, value in found.items() if value}


def generate(seed: int, only: str = "") -> Case:
    """`only` keeps to the recipes whose names it lists, with commas between."""
    g, made = Builder(seed), []
    recipes = [recipe for recipe in RECIPES if not only or recipe.__name__ in only.split(",")]
    shares = np.array([RECIPES[recipe] for recipe in recipes], float)
    left = g.one(1, 2, 3, 3, 4, 5, 6, 8)
    while left:
        nodes, tensors = len(g.nodes), len(g.tensors)
        try:
            result = recipes[g.random.choice(len(recipes), p=shares / shares.sum())](g)
        except Unfit:
            result = []
        if not result:
            del g.nodes[nodes:], g.tensors[tensors:]
            left -= bool(made) and g.chance(0.2)
            continue
        made += (names := [result] if isinstance(result, str) else result)
        g.tensors += names
        left -= 1
    read = {name for node in g.nodes for name in node.input}
    inner = [name for node in g.nodes for name in node.output if name in read and g.dtype(name).itemsize >= 4]
    outputs = [name for name in made if name not in read] + [name for name in inner if g.chance(0.08)]
    return Case(g.nodes, g.inputs, g.constants, outputs, _settings(g, list(g.inputs), outputs)).pruned()
