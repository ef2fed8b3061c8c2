"""Runs the actions of a validation that Accuracy Checker does: loading, preparing and scoring."""

import copy
import math
from collections.abc import Callable
from typing import Any, TypeVar, cast

import msgspec

from irforge.base.errors import TaskError
from irforge.converters.contracts import Ports, Signature
from irforge.converters.validate.accuracy_checker.contracts import (
    CHECKER_LOAD,
    CHECKER_PREPARE,
    CHECKER_SCORE,
    Asking,
    Configured,
    Figure,
    Prepared,
    Preparing,
    WithPaths,
)
from irforge.converters.validate.data.contracts import Sampled, Split
from irforge.engine.action import Action, File, Files, Result
from irforge.rules import inputs
from irforge.rules.context import Context
from irforge.rules.products import stream
from irforge.spec.manifest.checker import AccuracyChecker
from irforge.spec.manifest.model import Model
from irforge.spec.manifest.schema import Input
from irforge.validate.accuracy_checker import config, gates
from irforge.validate.accuracy_checker.config import KEY, Section
from irforge.validate.accuracy_checker.files import FOR_SCORING, ROOT, GivenFiles, Mounts

TOOLCHAIN = "openvino-checker"

Data = TypeVar("Data")
Answer = TypeVar("Answer", bound=Asking)

_MOST_ROUNDS = 40


def _text(section: Section) -> str:
    import yaml

    return yaml.dump(section, Dumper=getattr(yaml, "CSafeDumper", yaml.SafeDumper), sort_keys=False)


def _without(section: Section, *keys: str) -> Section:
    return {key: value for key, value in section.items() if key not in keys}


def _for_the_launcher(item: Section) -> Section:
    """Return an input as Accuracy Checker's reader of files would, which takes "1,3" for a shape and adds the type."""
    shape = item.get("shape")
    if isinstance(shape, str):
        sizes = [size.strip() for size in shape.strip("()[] ").split(",")]
        item = item | {"shape": [int(size) if size.isdigit() else -1 for size in sizes if size]}
    return {"type": "INPUT"} | item


class Checker:
    def __init__(self, ctx: Context, model: Model, spec: AccuracyChecker, signature: Signature) -> None:
        self._ctx, self.spec = ctx, spec
        chosen = config.read(ctx, model, spec)
        chosen = chosen._replace(launcher=copy.deepcopy(chosen.launcher), dataset=_without(chosen.dataset, "batch"))
        self.label, self._launcher, self._dataset = chosen
        self._launcher["inputs"] = list(map(_for_the_launcher, self._launcher.get("inputs", ())))
        if model.table.allow_reshape_input:
            self._launcher["allow_reshape_input"] = True
        self.reshapes = bool(self._launcher.get("allow_reshape_input"))
        self.metrics: list[Section] = self._dataset["metrics"]
        self._mounts = Mounts(ctx, spec, chosen)
        self.signature = self._with_states(signature)
        self._scoring: GivenFiles | None = None
        self._packages: Files = {}
        if spec.packages:
            packages = ctx.tree(ctx.locate(spec.packages, f"{KEY}.packages"), f"{KEY}.packages")
            self._packages = {f"packages/{name}": file for name, file in packages.items()}

    def _with_states(self, signature: Signature) -> Signature:
        """Return the signature with the launcher's states. The configuration itself adds a Kaldi model's context."""
        states = [item for item in self._launcher["inputs"] if item["type"] == "LSTM_INPUT"]
        items = [
            Input(name=str(state.get("name")), type="LSTM_INPUT", value=str(state.get("value"))) for state in states
        ]
        try:
            return {**inputs.with_items(items, signature), "context": [0, 0]}
        except TaskError as error:
            raise TaskError(f"{self.label}: {error}", key=KEY) from None

    def _request(self, launcher: Section, dataset: Section) -> Configured:
        """Return the request without the tolerances, so that changing one runs nothing."""
        if "metrics" in dataset:
            dataset = dataset | {"metrics": [_without(metric, *gates.KEYS) for metric in dataset["metrics"]]}
        return {"launcher": _text(launcher), "dataset": _text(dataset), "signature": self.signature}

    def _run(self, action: Action[Data]) -> Result[Data]:
        # A package that the toolchain lacks is looked for when the library is imported.
        warm = ("runtime.streams",) if self._packages else ("runtime.streams", "validate.accuracy_checker.library")
        try:
            return self._ctx.run(msgspec.structs.replace(action, inputs=action.inputs | self._packages, warm=warm))
        except TaskError as error:
            if error.log:
                error.args, error.key = (f"{self.label}: {self._mounts.labelled(str(error))}",), error.key or KEY
            raise

    def _answered(
        self, given_files: GivenFiles, action: Callable[[WithPaths], Action[Answer]], base: Configured
    ) -> Result[Answer]:
        for _ in range(_MOST_ROUNDS):
            asking = action({**base, "known": sorted(given_files.known), "directories": sorted(given_files.folders)})
            result = self._run(
                msgspec.structs.replace(asking, inputs=asking.inputs | dict(sorted(given_files.files.items())))
            )
            if not (asked := cast(Asking, result.data).get("asked")):
                return result
            given_files.answer(asked)
        message = f"{self.label}: its components look for files all over the source. Keep the data set in one folder."
        raise TaskError(message, key=f"{KEY}.source")

    def _given_files(self, whole: Callable[[Section, str], bool | None]) -> GivenFiles:
        """`whole` says whether a folder comes with its files, or with None that the path is not needed."""
        given_files = GivenFiles(self._ctx, self._mounts)
        for table, key in self._mounts.declared:
            if (wanted := whole(table, key)) is not None:
                given_files.declare(table[key].removeprefix(ROOT), whole=wanted)
        return given_files

    def absent(self) -> str | None:
        """Return a path of the data set, if none of them exists."""
        names = [table[key].removeprefix(ROOT) for table, key in self._mounts.declared]
        paths = [
            self._mounts.path(name)
            for name in names
            if "/" in name and not name.startswith(("file", "model_attributes"))
        ]
        return self._ctx.label(paths[0]) if paths and not any(map(self._ctx.exists, paths)) else None

    def load(self) -> dict[str, str]:
        """Return what each component said that could not be made without the data."""
        return self._run(Action.of(CHECKER_LOAD, TOOLCHAIN, {}, self._request(self._launcher, self._dataset))).data[
            "unbuilt"
        ]

    def prepare(self, samples: int | None, split: Split | None, held_out: list[str]) -> Result[Prepared]:
        self.load()
        later = [self._launcher.get("adapter"), *self.metrics, *(self._dataset.get("postprocessing") or ())]
        given_files = self._given_files(lambda table, _: None if any(table is section for section in later) else True)
        base = self._request(_without(self._launcher, "adapter"), _without(self._dataset, "metrics", "postprocessing"))

        def action(paths: WithPaths) -> Action[Prepared]:
            request = Preparing(**paths, samples=samples, split=split, held_out=held_out)
            return Action.of(CHECKER_PREPARE, TOOLCHAIN, {}, request)

        return self._answered(given_files, action, base)

    def for_the_gate(self, result: Result[Prepared], tensors: Ports, *, reshape: bool) -> Result[Sampled]:
        """Check that a target's types and shapes suit the streams, which are the same for every target."""
        rounded = False
        if result.data["reshaped"] and not reshape:
            problem = (
                "its data has other shapes than the artifact, which are fixed. Resize the data to the input's size."
            )
            raise TaskError(f"{self.label}: {problem}", key=KEY)
        types = {tensor["name"]: tensor["type"] for tensor in self.signature["inputs"]}
        for port in tensors["inputs"]:
            name, taken = port["name"], port["precision"]
            if taken != types.get(name) and taken in result.data["unfit"].get(name, ()):
                lowest, highest = result.data["ranges"].get(name, (-math.inf, math.inf))
                raise TaskError(
                    f"{self.label}: its preprocessing gives {name} values from {lowest:.4g} to {highest:.4g}, which "
                    f"the artifact's {taken} cannot hold. Move the normalisation into mo_params.mean_values and "
                    'scale_values, or give the target input_precision = "FP16".',
                    key=KEY,
                )
            rounded |= taken in result.data["rounding"].get(name, ())
        data: dict[str, Any] = {**result.data, "rounded": rounded}
        return Result(result.key, msgspec.structs.replace(result.entry, data=data))

    def score(self, data: Result[Sampled], outputs: File) -> list[Figure]:
        self._scoring = self._scoring or self._given_files(lambda _, key: key in FOR_SCORING)
        files = stream(data, "records", "the annotation") | stream(data, "made", "the annotation")
        files["streams/outputs.stream"] = outputs
        base = self._request(self._launcher, self._dataset)
        result = self._answered(self._scoring, lambda paths: Action.of(CHECKER_SCORE, TOOLCHAIN, files, paths), base)
        return result.data["figures"]

    def gated(self, data: Result[Sampled], outputs: Files, expected: Files, *, quantised: bool) -> gates.Gated:
        if not outputs:
            raise TaskError("This target's plug-in keeps no outputs for Accuracy Checker to score. Update it.", key=KEY)
        source = [figure for file in expected.values() for figure in self.score(data, file)]
        figures = self.score(data, outputs["streams/outputs.stream"])
        used, total = data.data["samples"], data.data["usable"]
        shapes = [tensor["shape"] for tensor in self.signature["outputs"]]
        classes = max(shapes[0], default=0) if len(shapes) == 1 else 0
        gated = gates.Gates(self.label, self.metrics, self.spec, used, total, quantised, classes).apply(figures, source)
        for note in gated.notes:
            self._ctx.note(note)
        return gated


def of(ctx: Context, model: Model, signature: Signature) -> Checker | None:
    spec = model.validate.accuracy_checker
    checker = Checker(ctx, model, spec, signature) if spec else None
    if checker and checker.spec.optional and (absent := checker.absent()):
        ctx.note(f"{absent} does not exist, and accuracy_checker is optional, so no accuracy was measured.")
        return None
    return checker
