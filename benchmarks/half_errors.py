"""How far FP16 takes right blobs from their sources, by emulation. The limits for blobs rest on this.

Usage: python -m benchmarks.half_errors [--folder DIR]

Each model of the corpus runs on seeded inputs, and those that take pictures also on the corpus's photographs. An error
is the largest difference in any output, as a share of the scale of its part.
"""

import argparse
import json
import statistics
import tempfile
from pathlib import Path

from benchmarks.harness import irforge
from irforge.validate import limits
from tests import corpus_models
from tests.project import Project

_HEAD = '[build]\ntargets = ["MYRIAD"]\n[targets.MYRIAD]\nshaves = 6\n'
_PHOTOGRAPHS = 'validate = { data = "c/data/photos", preprocessing = [{ type = "resize" }] }'


def manifest() -> str:
    models = corpus_models.TEN | corpus_models.OTHERS | corpus_models.REPAIRED | corpus_models.RECENT
    for name, (mean, scale) in corpus_models.NORMALISATION.items():
        steps = f"mo_params = {{ mean_values = {mean}, scale_values = {scale} }}"
        models[f"{name}-photographs"] = f'extends = "{name}"\n{steps}\n{_PHOTOGRAPHS}'
    return _HEAD + corpus_models.manifest(models)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, help="keep the builds here, to run again incrementally")
    with tempfile.TemporaryDirectory() as scratch:
        project = Project((parser.parse_args().folder or Path(scratch)).absolute())
        if not (project / "c").exists():
            project.with_corpus()
        irforge(project.manifest(manifest()).root, check=False)
        tasks = json.loads((project / "cache/reports/last-run.json").read_text())["tasks"]
    shares = {}
    for task in tasks:
        if task.get("ran_on") == "emulator" and (found := task["detail"].get("share")) is not None:
            shares[task["model"]] = found
        if task["status"] == "failed":
            print(f"{task['step']} {task['model']} fails: {task['reason']}")
    for name, share in sorted(shares.items(), key=lambda item: item[1]):
        print(f"{share:8.2%}  {name}")
    allowed = f"{limits.EMULATED.values:.0%} for values and {limits.EMULATED.probabilities:.0%} for probabilities"
    print(f"{len(shares)} runs, median {statistics.median(shares.values()):.2%}; the limits are {allowed}")


if __name__ == "__main__":
    main()
