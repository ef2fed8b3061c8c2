"""Today's modules as irforge 0.1 had them: functions that take a `job`, and the names that have gone elsewhere."""

import copy
import functools
import importlib
import inspect
from collections.abc import Callable
from types import ModuleType
from typing import Any, NamedTuple, Protocol

from msgspec.structs import replace

from irforge.base.contracts import BadBlob
from irforge.base.readers import header
from irforge.engine.action import Action, Result, tree_digest
from irforge.rules import extensions, params, products, samples, targets
from irforge.rules.catalogue import CATALOGUE
from irforge.rules.stages import STAGES
from irforge.rules.targets import base, myriad, myriad_lowering, runtime
from irforge.rules.targets.earlier import Job, taking_a_job
from irforge.rules.wording.blobs import bad_blob
from irforge.run.works import Work
from irforge.spec.manifest import devices, load, metrics, values
from irforge.spec.manifest.model import Deployment


class Family(Protocol):
    """A module may also have `adopt(job, ir)` and `REFUSED`."""

    Options: Any
    SUFFIX: str
    PRECISIONS: tuple[str, ...]
    PORTABLE: bool

    def compile(self, job: Job, ir: products.Ir) -> products.Artifact: ...

    def runner(self, job: Job, ir: products.Ir, artifact: products.Artifact) -> products.Runner: ...


def _family(kind: str) -> Any:
    if kind in targets.MODULES:
        return importlib.import_module(f"irforge.targets.{targets.MODULES[kind]}")
    return targets.added()[kind].load()


def _on_the_cpu(job: Any, files: Any, extra: dict[str, Any] | None = None) -> Action[Any]:
    action = runtime.on_the_cpu(job, files)
    return replace(action, options=action.options | (extra or {}))


def _calibration(job: Any, signature: Any, tensors: Any, *, purpose: str, count: int | None = None) -> Result[Any]:
    return samples.calibration_run(job, job.model, signature, count or job.model.calibration.samples)


def _compile_blob(job: Any, ir: Any, config: Any, extra: dict[str, Any] | None = None) -> Any:
    def run(action: Action[Any]) -> Any:
        return job.run(replace(action, options=action.options | (extra or {})))

    ctx = copy.copy(job) if extra else job
    if extra:
        ctx.run = run
    return runtime.compile_blob(ctx, Deployment(job.model, job.precision, job.target), ir, config)


class _Blob(NamedTuple):
    version: str
    stages: int
    shaves: int
    cmx_slices: int
    inputs: list[Any]
    outputs: list[Any]


def _parse(content: Any) -> _Blob:
    try:
        own = header.read_header(content)
    except BadBlob as problem:
        raise ValueError(bad_blob("", problem).strip(" .")) from None
    tensors = own.described()
    return _Blob(own.version, own.stages, own.shaves, own.cmx_slices, tensors["inputs"], tensors["outputs"])


def _plugin_tensors(planned: Any) -> dict[str, Any]:
    return {key: value for key, value in myriad_lowering.compilation(planned, {}).items() if key != "settings"}


_FURTHER: dict[str, dict[str, Any]] = {
    "targets": {
        "Family": Family,
        "family": _family,
        "exists": lambda kind: bool(targets.find(kind)),
        "COMBINABLE": devices.COMBINABLE,
    },
    "sources.blob_header": {"Blob": _Blob, "parse": _parse, "is_blob": header.is_blob},
    "steps.job": {"tree_digest": tree_digest},
    "frameworks": {"SOURCE_KEYS": {name: framework.keys for name, framework in CATALOGUE.frameworks.items()}},
    "targets.myriad": {
        "proxy": lambda job, artifact: myriad.proxy(job, artifact.lowered),
        "plugin_tensors": _plugin_tensors,
        "ir_files": products.ir_files,
        "Json": dict[str, Any],
    },
    "targets.runtime": {
        "on_the_cpu": _on_the_cpu,
        "compile_blob": _compile_blob,
        "cpu_extension": extensions.for_the_cpu,
        "extensions": extensions.for_the_target,
    },
    "steps.products": {"Json": dict[str, Any]},
    "steps.convert": {"staged_params": params.staged_params},
    "steps.samples": {"prepare": _calibration},
    "frameworks.base": {"Tool": products.Tool},
    "manifest.load": {"Manifest": functools.partial(load.Manifest, catalogue=CATALOGUE)},
    "manifest.schema": {
        **{table.__name__: table for table in metrics.TABLES.values()},
        "Metric": metrics.Metric,
        "MeanAveragePrecision": metrics.TABLES["map"],
        "Fraction": values.Fraction,
        "ModelTable": CATALOGUE.model_table,
    },
    "selection": {"STEPS": tuple(STAGES), "Work": Work},
}
_CONSTANTS: dict[str, Callable[[Any], Any]] = {
    "SUFFIX": lambda family: family.suffix,
    "PRECISIONS": lambda family: family.precisions,
    "PORTABLE": lambda family: family.portable,
    "REFUSED": lambda family: family.refused,
}


def fill(view: ModuleType, real: ModuleType) -> None:
    # A package's own modules are left out, so that importing one of them gives its view.
    names = {name: value for name, value in vars(real).items() if not name.startswith("__")}
    if hasattr(real, "__path__"):
        view.__path__ = []
        names = {name: value for name, value in names.items() if not inspect.ismodule(value)}
    if isinstance(family := names.pop("FAMILY", None), base.Family):
        names |= {name: read(family) for name, read in _CONSTANTS.items()}
        names |= {name: importlib.import_module(f"irforge.targets.{name}") for name in ("runtime", "tensors")}
    names |= _FURTHER.get(view.__name__.removeprefix("irforge."), {})
    vars(view).update({name: taking_a_job(v) if inspect.isfunction(v) else v for name, v in names.items()})
