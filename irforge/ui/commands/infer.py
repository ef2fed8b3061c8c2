"""Prints a model's best labels, with their scores, for each picture. It builds the model first where needed.

Pictures get the manifest's validate.preprocessing, or else the plain `a * pixel + b` given here, and are then
resized to the input if they do not fit it.
"""

import json
import sys
from pathlib import Path
from typing import Any

from irforge.base.arguments import Parser
from irforge.base.errors import ConfigError, Skipped, TaskError
from irforge.converters.validate.data.contracts import PreprocessingStep
from irforge.converters.validate.scoring.contracts import Predicted
from irforge.engine.action import Stale
from irforge.run.build import Build
from irforge.run.performing import products, retrying
from irforge.run.recorder import Recorder
from irforge.spec.manifest.model import Deployment, Model
from irforge.spec.settings import Settings
from irforge.validate import measuring
from irforge.validate.data import samples


def _preprocessing(recorder: Recorder, model: Model, options: Any) -> list[PreprocessingStep]:
    if options.a is None and options.b is None and not options.reverse_channels:
        steps = samples.for_pictures(recorder, model)
    else:
        steps = [{"type": "bgr_to_rgb"}] if options.reverse_channels else []
        steps.append({"type": "linear", "a": 1 if options.a is None else options.a, "b": options.b or 0})
    return [*steps, {"type": "resize"}]


def _predict(recorder: Recorder, variant: Deployment, options: Any) -> measuring.Run[Predicted]:
    subject, model = measuring.Subject.of(recorder, variant, *products(recorder)[0]), variant.model
    runner, pictures = subject.runner(recorder), [Path(name).absolute() for name in options.pictures]
    steps = _preprocessing(recorder, model, options)
    data = samples.of_pictures(recorder, model, subject.ir.signature, subject.artifact.tensors, pictures, steps)
    named = options.labels and samples.as_labels(recorder.file(options.labels.absolute(), ""))
    labels = named or samples.labels_file(recorder, model)
    reading = measuring.predicting(recorder, subject, data, labels, options.top_k)
    done = measuring.run(recorder, subject, runner, data, reading)
    if done.inferred.get("overflows"):
        raise TaskError(
            "FP16 overflows on these pictures, so the answers would be wrong. With them as validate.data, "
            "`irforge validate` names the layer and looks for a cure."
        )
    return done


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
    tasks = [task for task in build.tasks if task.stage.judges]
    if len(names := sorted({task.model.name for task in tasks})) != 1:
        raise ConfigError(f'"{options.model}" must name exactly one model. It names: {", ".join(names[:9]) or "none"}.')
    variant = tasks[0].variant
    assert isinstance(variant, Deployment)
    try:
        recorder, done = retrying(build, tasks[0], lambda recorder: _predict(recorder, variant, options))
    except (Skipped, Stale) as reason:
        raise TaskError(str(reason)) from None
    finally:
        build.close()
    predictions, runner = done.read.data["predictions"], done.runner
    if len(predictions) != len(options.pictures):
        raise TaskError("Each file must hold one sample. For whole data sets use `irforge validate`.")
    for note in recorder.notes:
        parser.warn(note)
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    if options.json:
        rows = [{"image": name, "top": best} for name, best in zip(options.pictures, predictions, strict=True)]
        head = {"target": variant.target.name, "evidence": runner.evidence, "ran_on": runner.where}
        print(json.dumps(head | {"images": rows}, indent=1))
        return 0
    how = {"device": "", "emulator": ", emulated", "cpu": ", by proxy on the CPU"}[runner.where]
    print(f"{variant.model.name} {variant.precision} on {variant.target.name}{how}")
    for name, best in zip(options.pictures, predictions, strict=True):
        print(name)
        for item in best:
            score = format(item["score"], "8.4f" if abs(item["score"]) < 1e9 else "8.2e")
            label, place = item["label"] or ("point" if "point" in item else "class"), item.get("point", item["box"])
            print(f"  {score}  {label} ({item['index']})  {place or ''}".rstrip())
    return 0
