"""Target plug-ins written for irforge 0.1: a module of functions that each take a `job`."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from irforge.base.contracts import OPENVINO_ADOPT, OPENVINO_COMPILE
from irforge.engine.action import Action, Result
from irforge.rules.targets.base import Family
from irforge.spec.manifest.model import Deployment

_COMPILERS = {"devices.ort": "names", "devices.tidl": "names", "devices.archive": "signature"}
"""These compiled when their request lacked this option, and ran the artifact when it had it."""


class Job:
    """The variant and the context in one. What it lacks, it takes from the recorder that the context is."""

    def __init__(self, ctx: Any, variant: Any) -> None:
        self._ctx, self.model, self.precision = ctx, variant.model, variant.precision
        self.work = replace(ctx.work, model=variant.model, target=getattr(variant, "target", None))
        self.toolchains, self.product, self.skipped = ctx.identities, ctx.made.product, ctx.made.skipped
        self.report: dict[str, Any] = {}

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._ctx, name)

    @property
    def target(self) -> Any:
        return self.work.target

    def run(self, action: Action[Any]) -> Result[Any]:
        if action.kind in _COMPILERS and _COMPILERS[action.kind] not in action.options:
            action = replace(action, kind=f"{action.kind}:compile")
        adopts = action.kind == OPENVINO_COMPILE.kind and "model.blob" in action.inputs
        result: Result[Any] = self._ctx.run(replace(action, kind=OPENVINO_ADOPT.kind) if adopts else action)
        data = result.data
        if action.kind == OPENVINO_COMPILE.kind:
            data = {"tensors": data} if adopts else data | {"tensors": action.options["tensors"]}
        elif action.kind.endswith(":compile") and data:
            data = {"names": data}
        return replace(result, entry=replace(result.entry, data=data))

    def earlier(self, step: str) -> "Job":
        done = self._ctx.earlier(step)
        return Job(done, done.work.variant)


def taking_a_job(function: Callable[..., Any]) -> Callable[..., Any]:
    """A rule's function, with `job` in place of the context, the variant or the model that it starts with."""
    names = list(inspect.signature(function).parameters)
    leading = [name for name in names[:2] if name in ("ctx", "variant", "model")] if names[:1] != ["self"] else []
    if not leading or leading[0] != names[0]:
        return function

    @functools.wraps(function)
    def adapted(job: Any, *arguments: Any, **named: Any) -> Any:
        variant = Deployment(job.model, job.precision, job.target)
        given = {"ctx": job._ctx if isinstance(job, Job) else job, "variant": variant, "model": job.model}
        return function(*(given[name] for name in leading), *arguments, **named)

    return adapted


def family_of(module: Any) -> Family:
    def with_a_job(name: str) -> Any:
        return lambda ctx, variant, *products: getattr(module, name)(Job(ctx, variant), *products)

    return Family(
        *(module.Options, with_a_job("compile"), with_a_job("runner")),
        *(module.SUFFIX, tuple(module.PRECISIONS), module.PORTABLE),
        adopt=with_a_job("adopt") if hasattr(module, "adopt") else None,
        refused=getattr(module, "REFUSED", {}),
    )
