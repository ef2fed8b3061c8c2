"""Targets that other packages add. A new version of the package makes its artifacts again."""

from importlib.metadata import EntryPoint
from pathlib import Path
from typing import Any, cast

from msgspec.structs import replace

from irforge.base import entry_points
from irforge.engine.action import Action, Result
from irforge.rules.context import Context
from irforge.rules.products import Artifact, Ir, Runner
from irforge.rules.targets.base import Family
from irforge.rules.targets.earlier import family_of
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


def load(point: EntryPoint) -> Family:
    found = point.load()
    own = found if isinstance(found, Family) else family_of(found)
    source = Path(entry_points.source_file(point.module))

    def provided(ctx: Context, variant: Deployment) -> Context:
        ctx.exists(source)  # While a plug-in is being written, it changes and its version does not.
        return cast(Context, _Provided(ctx, variant.target.provider))

    def runner(ctx: Context, variant: Deployment, ir: Ir, artifact: Artifact) -> Runner:
        found = own.runner(provided(ctx, variant), variant, ir, artifact)
        return found._replace(action=replace(found.action, provider=variant.target.provider))

    adopt = own.adopt
    return own._replace(
        compile=lambda ctx, variant, ir: own.compile(provided(ctx, variant), variant, ir),
        adopt=(lambda ctx, variant, ir: adopt(provided(ctx, variant), variant, ir)) if adopt else None,
        runner=runner,
    )
