"""The error of irforge's blobs against that of the stock route's, both in the device's arithmetic.

Usage: python -m benchmarks.accuracy PICTURES [--folder DIR] [--only PATTERN]

It takes the corpus and six ImageNet classifiers from the Hugging Face Hub, wherever Model Optimizer 2021.4 and its
compiler give a blob. Both blobs have the model's mean and scale built in, and the reference is the FP32 IR on the CPU.
PICTURES is a folder without the four built-in photographs, which chose the gains. Other inputs are uniform noise.
An error is the RMS over all samples, as a share of the reference's, and the mean of that over the outputs.
"""

import argparse
import os
import statistics
import sys
import tempfile
import warnings
from fnmatch import fnmatch
from pathlib import Path

import numpy as np
import tomlkit
from PIL import Image

import irforge
from benchmarks import speed
from benchmarks.harness import call, environment
from irforge.rules.lines import inline
from tests import corpus_models
from tests.project import Project, in_toolchain

GOAL = 0.5
_IMAGENET = ([123.675, 116.28, 103.53], [58.395, 57.12, 57.375])
_CLASSIFIERS = (
    "resnet18.a1_in1k",
    "mobilenetv2_100.ra_in1k",
    "mobilenetv3_small_100.lamb_in1k",
    "efficientnet_b0.ra_in1k",
    "densenet121.ra_in1k",
    "resnet50.a1_in1k",
)
_EXPORT = """
import sys, timm, torch
sys.path.append(sys.argv[3])  # For onnx.
model = timm.create_model(sys.argv[1], pretrained=True, exportable=True).eval()
torch.onnx.export(model, (torch.zeros(1, 3, 224, 224),), sys.argv[2], opset_version=12, dynamo=False)
"""
_REFERENCE = """
import sys, numpy, openvino
model = openvino.Core().compile_model(sys.argv[1], "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
results = [list(model(sample).values()) for sample in numpy.load("samples.npy")]
numpy.savez("reference.npz", *map(numpy.stack, zip(*results)))
"""


def _entry(name: str, folder: Path) -> str:
    if name in _CLASSIFIERS:
        if not (file := folder / f"{name}.onnx").exists():
            tools, (packages,) = (
                environment("pytorch"),
                Path(environment("openvino").python).parents[1].glob("lib/python3.12/site-packages"),
            )
            call([tools.python, "-c", _EXPORT, name, file, packages], folder, os.environ | tools.variables)
        table, steps = {"onnx_model": str(file)}, _IMAGENET
    else:
        table, steps = tomlkit.parse(speed.CORPUS[name]).unwrap(), corpus_models.NORMALISATION.get(name)
    if steps:
        channels = 1 if name in ("lenet", "mnist", "espcn", "fsrcnn") else 3
        mean, scale = (str(list(np.resize(own, channels).tolist())).replace(" ", "") for own in steps)
        table["mo_params"] = table.get("mo_params", {}) | {"mean_values": mean, "scale_values": scale}
    return "\n".join(f"{key} = {inline(value)}" for key, value in table.items())


def _samples(tensor: dict, pictures: list[Path]) -> np.ndarray:
    """In the layout of the IR."""
    if len(shape := tensor["shape"]) != 4:
        return np.random.default_rng(1).uniform(-1, 1, (len(pictures), *shape)).astype(np.float32)
    size = dict(zip(tensor["layout"], shape, strict=True))
    views = (
        Image.open(own).convert("RGB" if size["C"] == 3 else "L").resize((size["W"], size["H"])) for own in pictures
    )
    batch = np.stack([np.asarray(view, np.float32).reshape(1, size["H"], size["W"], -1) for view in views])
    return batch.transpose(0, *(1 + "NHWC".index(axis) for axis in tensor["layout"]))


def _error(blob: irforge.Blob, samples: np.ndarray, reference: list[np.ndarray]) -> float:
    """The stock route renames tensors and makes them planar, so each output is held to the form that is nearest."""
    (tensor,) = blob.inputs
    if samples.ndim == 5 and list(samples.shape[1:]) != tensor["shape"]:
        samples = np.moveaxis(samples, -1, 2)
    with warnings.catch_warnings(action="ignore"):
        results = [blob.run({tensor["name"]: sample.reshape(tensor["shape"])}).values() for sample in samples]
    got = [np.stack(own) for own in zip(*results, strict=True)]
    forms = [np.nan_to_num(form).ravel() for own in got for form in (own, np.moveaxis(own, min(2, own.ndim - 1), -1))]
    return statistics.mean(
        float(min(np.linalg.norm(form - own.ravel()) for form in forms if form.size == own.size) / np.linalg.norm(own))
        for own in reference
    )


def _errors(project: Project, entry: str, pictures: list[Path]) -> tuple[float, float] | None:
    """The stock blob's, and irforge's."""
    if not (theirs := speed.stock_blob(project, entry)) or len(theirs.inputs) > 1:
        return None
    ends = f'input_precision = "{theirs.inputs[0]["precision"]}"\nshaves = 6\n'
    project.manifest(
        f'[targets.MYRIAD]\n{ends}[models.m]\ntargets = ["MYRIAD"]\nprecisions = ["FP16", "FP32"]\n{entry}'
    )
    project.run("compile")
    np.save(project / "samples.npy", samples := _samples(project.sidecar("m")["inputs"][0], pictures))
    in_toolchain("openvino", "python", "-c", _REFERENCE, project.ir("m", "FP32"), cwd=project.root)
    reference = list(np.load(project / "reference.npz").values())
    return _error(theirs, samples, reference), _error(irforge.Blob(project.blob("m")), samples, reference)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("pictures", type=Path, help="a folder of pictures")
    parser.add_argument("--folder", type=Path, help="keep the models and their builds here")
    parser.add_argument("--only", default="*", help="a pattern for the models' names")
    options, ratios = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as scratch:
        (folder := (options.folder or Path(scratch)).absolute()).mkdir(parents=True, exist_ok=True)
        print("| Model | Stock | irforge | Ratio |\n" + "|---" * 4 + "|")
        for name in (name for name in (*speed.CORPUS, *_CLASSIFIERS) if fnmatch(name, options.only)):
            if not ((project := Project(folder / "accuracy" / name)) / "c").exists():
                project.with_corpus()
            if errors := _errors(project, _entry(name, folder), sorted(options.pictures.iterdir())):
                ratios.append(errors[1] / errors[0])
            print(
                f"| {name} | {f'{errors[0]:.3%} | {errors[1]:.3%} | {ratios[-1]:.2f}' if errors else 'no blob | |'} |",
                flush=True,
            )
    median, highest = statistics.median(ratios), max(ratios)
    missed = median > GOAL or highest > 1
    print(f"\nOver {len(ratios)} models the median ratio is {median:.2f}, and the highest {highest:.2f}.")
    print(f"The goals are {GOAL} and 1{': MISSED' * missed}.")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
