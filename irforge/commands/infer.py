"""Prints a model's best labels, with their scores, for each picture. It builds the model first where needed.

Pictures get the manifest's validate.preprocessing, or else the plain `a * pixel + b` given here, and are then
resized to the input if they do not fit it.
"""

import json
import sys
from pathlib import Path
from typing import Any

import msgspec

from irforge.commands import Parser
from irforge.context import Build
from irforge.engine.action import Stale
from irforge.errors import ConfigError, Skipped, TaskError
from irforge.settings import Settings
from irforge.steps import samples, validate
from irforge.steps.job import Job
from irforge.steps.products import Runner
from irforge.steps.runner import retrying


def _preprocessing(job: Job, options: Any) -> list[dict[str, Any]]:
    steps: list[dict[str, Any]] = msgspec.to_builtins(job.model.validate.preprocessing)
    if options.a is not None or options.b is not None or options.reverse_channels:
        steps = [{"type": "bgr_to_rgb"}] if options.reverse_channels else []
        steps.append({"type": "linear", "a": 1 if options.a is None else options.a, "b": options.b or 0})
    return [*steps, {"type": "resize"}]


def _predict(job: Job, options: Any) -> tuple[list[Any], Runner]:
    ir, artifact, runner = validate.prepare(job)
    pictures = [Path(name).absolute() for name in options.pictures]
    data = samples.prepare(
        job, ir.signature, artifact.tensors, pictures=pictures, preprocessing=_preprocessing(job, options)
    )
    files, scoring = validate.scoring_of(job, data)
    labels = {"labels": job.file(options.labels.absolute(), "")} if options.labels else samples.labels_file(job)
    files |= samples.stream(data, "inputs", "the pictures") | labels
    scoring |= {"metrics": [], "top_k": options.top_k}
    runner, result = validate.measured(
        job, runner, lambda a: job.run(validate.complete(a, ir, artifact, files, scoring))
    )
    if result.data.get("overflows"):
        job.note("FP16 overflows on these pictures. `irforge validate` names the layer, if its data does the same.")
    return result.data["predictions"], runner


def main(arguments: list[str], settings: Settings) -> int:
    parser = Parser("infer", __doc__)
    parser.add_argument("model")
    parser.add_argument("pictures", nargs="+", metavar="IMAGE")
    parser.add_argument("-k", "--top-k", type=int, default=5)
    parser.add_argument("--labels", type=Path, help="in place of the manifest's labels file")
    parser.add_argument("-a", type=float, help="multiplies each pixel")
    parser.add_argument("-b", type=float, help="is then added")
    parser.add_argument("--reverse-channels", action="store_true", help="feed RGB; pictures are read as BGR")
    parser.add_argument("--json", action="store_true")
    options = parser.parse_intermixed_args(arguments)
    if options.top_k < 1:
        parser.error("--top-k must be 1 or more")
    build = Build(settings._replace(models=[options.model]))
    build.tell = lambda message: print(message, file=sys.stderr)
    works = [work for work in build.works if work.step == "validate"]
    if len({work.model.name for work in works}) != 1:
        raise ConfigError(f'"{options.model}" must name exactly one model.')
    try:
        job, (predictions, runner) = retrying(build, works[0], lambda job: _predict(job, options))
    except (Skipped, Stale) as reason:
        raise TaskError(str(reason)) from None
    finally:
        build.close()
    if len(predictions) != len(options.pictures):
        raise TaskError("Each file must hold one sample. For whole data sets use `irforge validate`.")
    for note in job.notes:
        parser.warn(note)
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    if options.json:
        rows = [{"image": name, "top": best} for name, best in zip(options.pictures, predictions, strict=True)]
        head = {"target": job.target.name, "evidence": runner.evidence, "ran_on": runner.where}
        print(json.dumps(head | {"images": rows}, indent=1))
        return 0
    how = {"device": "", "emulator": ", emulated", "cpu": ", by proxy on the CPU"}[runner.where]
    print(f"{job.model.name} {job.precision} on {job.target.name}{how}")
    for name, best in zip(options.pictures, predictions, strict=True):
        print(name)
        for item in best:
            print(f"  {item['score']:8.4f}  {item['label'] or 'class'} ({item['index']})  {item['box'] or ''}".rstrip())
    return 0
