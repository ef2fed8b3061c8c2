"""Counts the work in the blobs of three transformers and a recurrent model, and validates each by emulation.

Usage: python -m benchmarks.stages [--against REVISION] [--folder DIR] [MODEL...]

ViT's and Whisper's weights come from the Hugging Face Hub, and gtcrn from the corpus. With the same `--folder`, a later
run redoes only what changed.
"""

import argparse
import json
import os
import tempfile
from pathlib import Path

from benchmarks.harness import ROOT, call, environment
from benchmarks.verdicts.revisions import executable
from tests.project import CORPUS

_PICTURES = "mo_params = { mean_values = [127.5, 127.5, 127.5], scale_values = [127.5, 127.5, 127.5] }"
_TRANSFORMERS = {"vit": _PICTURES, "mobilevit": "", "whisper": ""}
_GTCRN = CORPUS / "onnx/gtcrn/gtcrn_simple.onnx"
_HEAD = '[build]\ntargets = ["MYRIAD"]\n[targets.MYRIAD]\nshaves = 6\n[models.m]\nvalidate.samples = 2\n'


def _entry(name: str, folder: Path) -> str:
    if name == "gtcrn":
        return f'onnx_model = "{_GTCRN}"'
    if not (folder / f"{name}.pt2").exists():
        tools, script = environment("pytorch"), ROOT / "benchmarks/transformer_exports.py"
        call([tools.python, script, folder, name], folder, os.environ | tools.variables)
    return f'pytorch_model = "{folder / name}.pt2"\n{_TRANSFORMERS[name]}'


def _row(program: Path, project: Path, entry: str) -> str:
    project.mkdir(parents=True, exist_ok=True)
    (project / "models.toml").write_text(_HEAD + entry)
    call([program, "compile"], project)
    call([program, "validate"], project, check=False)
    blob = json.loads((project / "cache/blobs/m/FP16/MYRIAD/m.json").read_text())["blob"]
    task = json.loads((project / "cache/reports/last-run.json").read_text())["tasks"][-1]
    moves = [row for row in blob["kinds"] if row["kind"] in ("Permute", "Copy")]
    software = sum(row["stages"] for row in blob["kinds"] if "Convolution" in row["kind"] and row["unit"] == "shave")
    verdict = "FAILS" if task["status"] == "failed" else f"passes, error {task['metrics']['max_abs_error']:.2g}"
    cells = (
        f"{blob['stages']:,}",
        f"{sum(row['stages'] for row in moves):,}",
        f"{sum(row['bytes_moved'] for row in moves) / 1e6:.1f} MB",
        f"{blob['bytes_moved'] / 1e6:.1f} MB",
        str(software),
        verdict,
    )
    return " | ".join(cells)


def main() -> None:
    names = [*_TRANSFORMERS, *["gtcrn"] * _GTCRN.exists()]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", metavar="MODEL", help=f"any of: {', '.join(names)}")
    parser.add_argument("--against", metavar="REVISION", help="also count the blobs of this revision of irforge")
    parser.add_argument("--folder", type=Path, help="where the models and their builds are kept")
    options = parser.parse_args()
    if unknown := set(options.models) - set(names):
        parser.error(f"no such model: {', '.join(unknown)}")
    with tempfile.TemporaryDirectory() as scratch:
        (folder := (options.folder or Path(scratch)).absolute()).mkdir(parents=True, exist_ok=True)
        sides = {revision: executable(revision, folder) for revision in (options.against, None)}
        print(
            "| Model | irforge | Stages | Permute and Copy | They move | All move | Software convolutions | Emulated |"
        )
        print("|---" * 8 + "|")
        for name in options.models or names:
            for revision, (program, projects) in sides.items():
                row = _row(program, projects / name, _entry(name, folder))
                print(f"| {name} | {revision or 'this one'} | {row} |", flush=True)


if __name__ == "__main__":
    main()
