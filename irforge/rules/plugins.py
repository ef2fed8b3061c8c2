"""Targets that other packages add. A new version of the package makes its artifacts again."""

import traceback
from collections.abc import Callable
from functools import partial
from importlib.metadata import EntryPoint
from pathlib import Path
from typing import Any, cast

import msgspec
from msgspec.structs import replace

from irforge.base import entry_points
from irforge.base.errors import ConfigError, IrforgeError, Skipped, TaskError
from irforge.converters.contracts import Estimate
from irforge.engine.action import Action, Result, Stale
from irforge.engine.engine import WouldRun
from irforge.rules import evidence
from irforge.rules.context import Context
from irforge.rules.family import Family
from irforge.rules.formats import STARTS
from irforge.rules.products import Artifact, Ir, Runner
from irforge.spec.manifest.model import Deployment


class _Provided:
    """A context that puts the provider into the key of each action."""

    def __init__(self, ctx: Context, provider: str | None) -> None:
        self._ctx, self._provider = ctx, provider

    def __getattr__(self, name: str) -> Any:
        return getattr(self._ctx, name)

    def run(self, action: Action[Any]) -> Result[Any]:
        return self._ctx.run(replace(action, provider=self._provider))

    def find(self, action: Action[Any]) -> Result[Any] | None:
        return self._ctx.find(replace(action, provider=self._provider))


class _Guarded:
    """A plug-in's examiner, whose actions and faults are the plug-in's. Each method but `run` takes the bench first."""

    def __init__(self, examiner: Any, guarded: Callable[[Callable[[Context], Any]], Any]) -> None:
        self._examiner, self._guarded, self.run = examiner, guarded, examiner.run

    def __getattr__(self, name: str) -> Callable[..., Any]:
        method = getattr(self._examiner, name)
        return lambda bench, *others: self._guarded(lambda ctx: method(bench._replace(ctx=ctx), *others))


def _family(point: EntryPoint) -> Family:
    try:
        found = point.load()
        family = getattr(found, "FAMILY", found)
        if not isinstance(family, Family):
            raise TypeError("it is neither a Family nor a module that has one as FAMILY")
        if family.starts_from not in STARTS:
            raise ValueError(f"starts_from is {family.starts_from!r}, and not one of {', '.join(STARTS)}")
    except Exception as error:
        message = f"The plug-in for {point.name}, {point.value}, gives no Family: {type(error).__name__}: {error}"
        raise ConfigError(f"{message}. Upgrade its package, or remove it.") from error
    return family


def load(point: EntryPoint) -> Family:
    family = _family(point)

    def watch(ctx: Context) -> None:
        """Watch the plug-in's files, as they change while it is being written and its version does not."""
        for source in entry_points.loaded_files(point.module):
            ctx.exists(Path(source))

    def guarded(ctx: Context, variant: Deployment, function: Callable[[Context], Any]) -> Any:
        watch(ctx)
        try:
            return function(cast(Context, _Provided(ctx, variant.target.provider)))
        except Skipped as skip:
            raise evidence.unchecked(variant, str(skip)) from None
        except (IrforgeError, Stale, WouldRun, OSError):
            raise
        except Exception as error:
            last = traceback.extract_tb(error.__traceback__)[-1]
            what = f"{type(error).__name__}: {error}, at {ctx.label(last.filename)}:{last.lineno}"
            raise TaskError(f"The plug-in for {point.name} failed ({what}). Report it to its authors.") from error
        finally:
            watch(ctx)  # For the modules that the call imported.

    def build(function: Callable[..., Artifact], ctx: Context, variant: Deployment, ir: Ir) -> Any:
        def checked(provided: Context) -> Artifact:
            artifact = function(provided, variant, ir)
            msgspec.convert(artifact.estimate, Estimate | None)
            return artifact

        return guarded(ctx, variant, checked)

    def runner(ctx: Context, variant: Deployment, ir: Ir, artifact: Artifact) -> Runner:
        found: Runner = guarded(ctx, variant, lambda provided: family.runner(provided, variant, ir, artifact))
        examiner: Any = found.examiner and _Guarded(found.examiner, partial(guarded, ctx, variant))
        return found._replace(action=replace(found.action, provider=variant.target.provider), examiner=examiner)

    return family._replace(
        compile=partial(build, family.compile), adopt=family.adopt and partial(build, family.adopt), runner=runner
    )
