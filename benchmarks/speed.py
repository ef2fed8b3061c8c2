"""Estimates the time of irforge's blobs against that of the stock route's: Model Optimizer 2021.4 and its compiler.

Usage: python -m benchmarks.speed [--folder DIR] [--only PATTERN]

It takes the corpus, and YOLOv8n, MobileNetV3 and a ViT if their ONNX files are in the folder, or if TORCH_PYTHON names
an interpreter that can run benchmarks/speed_exports.py. Both blobs are for six shaves, and have the same types and
memory orders at their ends. Where irforge's is the slower, both are emulated, to see whether they compute the same.
"""

import argparse
import os
import shutil
import sys
import tempfile
import warnings
from fnmatch import fnmatch
from pathlib import Path

import numpy as np

import irforge
from benchmarks import stock
from benchmarks.harness import ROOT, call
from tests import corpus_models
from tests.project import Project

_SHAVES = 6
_WRONG = 0.05
"""A difference between the blobs, as a share of the output's largest value, that rounding does not explain."""
_EXPORTS = {
    "yolov8n_416": 'mo_params.scale_values = "[255,255,255]"',
    "mobilenetv3_small": 'mo_params = { mean_values = "[123.7,116.3,103.5]", scale_values = "[58.4,57.1,57.4]" }',
    "vit_tiny": 'mo_params = { mean_values = "[127.5,127.5,127.5]", scale_values = "[127.5,127.5,127.5]" }',
}
CORPUS = {name: entry for name, (entry, _) in corpus_models.TEN.items()}
CORPUS |= corpus_models.OTHERS | corpus_models.REPAIRED | corpus_models.RECENT


def _models(folder: Path) -> dict[str, str]:
    files = {name: folder / f"{name}.onnx" for name in _EXPORTS}
    if (python := os.environ.get("TORCH_PYTHON")) and not all(map(Path.exists, files.values())):
        call([python, ROOT / "benchmarks/speed_exports.py", folder], folder)
    return CORPUS | {name: f'onnx_model = "{file}"\n{_EXPORTS[name]}' for name, file in files.items() if file.exists()}


def _arguments(project: Project) -> list[str]:
    """The model's options as Model Optimizer 2021.4 spells them."""
    source, *others = stock.models_of(project.root)["m"]
    path, flags = Path(source.partition("=")[2]), {".pbtxt": ["--input_model_is_text"], "saved_model.pb": ["-b=1"]}
    named = {"saved_model.pb": f"--saved_model_dir={path.parent}", ".meta": f"--input_meta_graph={path}"}
    kind = path.name if path.name in named else path.suffix
    spaced = [own.replace(",", " ") if own.startswith("--input=") else own for own in others]
    return [named.get(kind, source), *flags.get(kind, ()), *spaced]


def stock_blob(project: Project, entry: str) -> irforge.Blob | None:
    project.manifest("[models.m]\n" + entry.replace("tf_meta", "tf_model"))
    if not (folder := project / "stock/m").exists():
        try:
            stock.mo_2021(project.root, _arguments(project))()
            stock.compile_myriad(project.root, "m", _SHAVES)()
        except (SystemExit, StopIteration):  # A tool failed, or Model Optimizer has no reader for the format.
            folder.mkdir(parents=True, exist_ok=True)
    for cached in folder.glob(f"blob{_SHAVES}/*.blob"):
        (folder / "m.blob").write_bytes(cached.read_bytes().partition(b"\n")[2])  # After one line of XML.
        return irforge.Blob(folder / "m.blob")
    return None


def _ours(project: Project, entry: str, theirs: irforge.Blob | None) -> irforge.Blob:
    ends = ""
    if theirs:
        ends = f'input_precision = "{theirs.inputs[0]["precision"]}"\noutput_precision = "FP32"\n'
        for side, tensors in (("input", theirs.inputs), ("output", theirs.outputs)):
            ends += f'{side}_layout = "NCHW"\n' * any(tensor["layout"] == "NCHW" for tensor in tensors)
    project.manifest(f'[targets.MYRIAD]\nshaves = {_SHAVES}\n{ends}[models.m]\ntargets = ["MYRIAD"]\n{entry}')
    shutil.rmtree(project / "cache/state", ignore_errors=True)
    project.run("compile")
    return irforge.Blob(project.blob("m"))


def _difference(ours: irforge.Blob, theirs: irforge.Blob) -> float:
    """The largest, on one seeded input. Outputs go by their sizes, as the two routes name them differently."""
    values = [np.random.default_rng(0).integers(0, 256, tensor["shape"]) for tensor in ours.inputs]
    with warnings.catch_warnings(action="ignore"):
        wanted, got = (
            blob.run({t["name"]: own.reshape(t["shape"]) for t, own in zip(blob.inputs, values, strict=True)}).values()
            for blob in (ours, theirs)
        )
    apart = [[np.abs(a.ravel() - b.ravel()).max() / np.abs(a).max() for b in got if b.size == a.size] for a in wanted]
    return max(min(np.nan_to_num(own, nan=np.inf), default=np.inf) for own in apart)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--folder", type=Path, help="keep the models and their builds here")
    parser.add_argument("--only", default="*", help="a pattern for the models' names")
    options, slower = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as scratch:
        (folder := (options.folder or Path(scratch)).absolute()).mkdir(parents=True, exist_ok=True)
        print("| Model | Stock, ms | irforge, ms | Ratio | Remark |\n" + "|---" * 5 + "|")
        for name, entry in ((name, entry) for name, entry in _models(folder).items() if fnmatch(name, options.only)):
            if not ((project := Project(folder / "speed" / name)) / "c").exists():
                project.with_corpus()
            theirs = stock_blob(project, entry)
            ms = (ours := _ours(project, entry, theirs)).inspect()["estimate"]["ms"]
            if not theirs:
                print(f"| {name} | no blob | {ms:g} | | |", flush=True)
                continue
            remark, usual = "", theirs.inspect()["estimate"]["ms"]
            if ms > usual:
                difference = _difference(ours, theirs)
                wrong = difference > _WRONG and not project.run("validate", expect=None).code
                remark = "It passes, and the stock blob is off" if wrong else "SLOWER, and the blobs differ"
                remark += f" by {difference:.1%}"
                slower += [name] * (not wrong)
            print(f"| {name} | {usual:g} | {ms:g} | {ms / usual:.2f} | {remark} |", flush=True)
    print(f"\nSlower than a sound blob of the stock route: {', '.join(slower) or 'none'}.")
    return int(bool(slower))


if __name__ == "__main__":
    sys.exit(main())
