"""Imports the Open Model Zoo's whole catalogue, and loads each accuracy configuration in Accuracy Checker.

    python -m benchmarks.zoo_configs

Nothing is downloaded: a model's inputs come from its model.yml. A configuration counts if it is imported whole, every
component accepts its options with irforge as the launcher, and irforge picks the very sections that Accuracy
Checker's own reader gives.
"""

import collections
import json
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import msgspec

from irforge.base.errors import IrforgeError
from irforge.converters.contracts import Signature, Tensor
from irforge.formats.zoo.described import Described
from irforge.run.build import Build
from irforge.run.recorder import Recorder
from irforge.spec.manifest.text import read_yaml
from irforge.spec.settings import Settings
from irforge.ui.importers import catalogue
from irforge.validate.accuracy_checker import config
from irforge.validate.accuracy_checker.running import Checker
from tests.project import in_toolchain

_TARGET = 0.9
_MAIN = "accuracy-check.yml"
_KNOWN = {
    "from a paddle model": "Paddle's own tools build it",
    "does not define it": "no file defines its data set",
    "dataset_meta": "its converter has a key that Accuracy Checker refuses",
    "but the model takes": "its constant inputs have other shapes than the model's",
}
_ITS_OWN_READER = """
import argparse, json, pathlib, sys
sys.path.append(sys.path.pop(1))
import converters.validate.accuracy_checker.library as library
found, reader = {}, library.config.ConfigReader
for path in sys.argv[2:]:
    arguments = argparse.Namespace(config=pathlib.Path(path), definitions=pathlib.Path(sys.argv[1]))
    definitions, own = reader._read_configs(arguments)
    reader._prepare_global_configs(definitions)
    found[path] = reader._merge_configs(definitions, own, arguments, "models")["models"]
print(json.dumps(found))
"""


def _cause(text: str) -> str:
    return next((cause for words, cause in _KNOWN.items() if words in text), text[:150])


def _signature(described: Described, launcher: config.Section) -> Signature:
    def tensor(name: object, shape: list[int] | None = None, layout: str | None = None) -> Tensor:
        return Tensor(name=str(name), shape=shape or [1], type="FP32", aliases=[], layout=layout)

    states = [own["value"] for own in launcher.get("inputs", ()) if own.get("type") == "LSTM_INPUT"]
    outputs = [tensor(name) for name in ("output", *states, *launcher.get("outputs", ()))]
    inputs = [tensor(own.name, own.shape, own.layout) for own in described.input_info]
    named = {own["name"] for own in inputs}
    # Model Optimizer adds these to a detector, so no model.yml lists them.
    inputs += [tensor(own["name"]) for own in launcher.get("inputs", ()) if own["name"] in {"image_info"} - named]
    return {"inputs": inputs, "outputs": outputs, "states": [], "context": [0, 0]}


def _problem(recorder: Recorder, theirs: list[Any], unbuilt: collections.Counter[str]) -> str | None:
    model = recorder.task.model
    spec = model.validate.accuracy_checker
    assert spec and isinstance(spec.config, str)
    spec = msgspec.structs.replace(spec, files={name: name for name in spec.files})
    chosen = config.read(recorder, model, spec)
    sections = [
        [config.feeding(launcher), {key: value for key, value in dataset.items() if value is not None}]
        for own in theirs
        for launcher in own["launchers"]
        for dataset in own["datasets"]
        if launcher["framework"] in config.FOR_IR
    ]
    if json.loads(json.dumps(chosen[1:])) not in sections:
        print(model.name, chosen[1:], sections, sep="\n", file=sys.stderr)
        return "MEANS SOMETHING ELSE"
    described = Described.of(read_yaml(recorder.locate(spec.config, "").with_name("model.yml")), model.name)
    try:
        unbuilt.update(Checker(recorder, model, spec, _signature(described, chosen.launcher)).load().keys())
    except IrforgeError as error:
        package = re.search(r"needs the package (\S+),", str(error))
        return f"needs {package[1]}" if package else _cause(str(error).partition(": ")[2])
    return None


def main() -> int:
    zoo = catalogue.folder()
    configs = sorted((zoo / "models").rglob("accuracy-check*.yml"))
    causes = {path: "drives several networks (evaluations:)" for path in configs if "evaluations" in read_yaml(path)}
    plain = [path for path in configs if path not in causes]
    definitions = zoo / "data" / catalogue.DEFINITIONS
    theirs = json.loads(in_toolchain("openvino-checker", "python", "-c", _ITS_OWN_READER, definitions, *plain).stdout)
    unbuilt = collections.Counter[str]()
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        command = [sys.executable, "-m", "irforge", "import", str(zoo / "models")]
        printed = subprocess.run(command, cwd=folder, capture_output=True, text=True).stdout
        seconds, seen = time.perf_counter() - started, set()
        build = Build(Settings.parse({"manifest": folder}, Path(folder)))
        for task in {task.model.name: task for task in build.tasks}.values():
            recorder, spec = Recorder(build, task), task.model.validate.accuracy_checker
            if spec and (path := recorder.locate(spec.config, "").resolve()) in plain:
                seen.add(path)
                if problem := _problem(recorder, theirs[str(path)], unbuilt):
                    causes[path] = problem
        build.close()
    for said in re.split(r"^(?=\S)", printed, flags=re.M):
        path = Path(said.partition(": ")[0]).with_name(_MAIN) if said else None
        if path in plain and (lost := re.search(r"not carried over: (?!accuracy-check-).*|is not imported: .*", said)):
            causes[path] = _cause(lost[0])
    causes |= {path: "has no model.yml beside it" for path in plain if path not in seen and path not in causes}
    own = [path not in causes for path in configs if path.name == _MAIN]
    missed = "" if sum(own) >= _TARGET * len(own) else ", MISSED"
    print(f"{sum(own)} of {len(own)} {_MAIN} import and load: {sum(own) / len(own):.1%} (target {_TARGET:.0%}{missed})")
    print(f"With the second configuration that some models have: {len(configs) - len(causes)} of {len(configs)}.")
    print(f"{printed.count(': added ')} entries were written in {seconds:.1f} s.")
    print(
        f"Options accepted, but made only with the data: {dict(unbuilt.most_common())}\n\n| Cause | Models |\n|---|---|"
    )
    for cause, _ in collections.Counter(causes.values()).most_common():
        paths = [path for path, given in causes.items() if given == cause]
        print(f"| {cause} | {', '.join(p.parent.name + p.stem.removeprefix('accuracy-check') for p in paths)} |")
    return int(bool(missed) or "MEANS SOMETHING ELSE" in causes.values())


if __name__ == "__main__":
    sys.exit(main())
