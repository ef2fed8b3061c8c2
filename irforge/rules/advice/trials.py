"""Builds a model with other `mo_params`, given as the user would paste them."""

import time
from typing import Any, NamedTuple

from msgspec.structs import replace

from irforge.base.contracts import OUTLINE, Outline, Params, SourceModel
from irforge.base.errors import InternalError, TaskError
from irforge.engine.action import Action
from irforge.formats.ir import conversion
from irforge.rules import targets
from irforge.rules.context import Context
from irforge.rules.formats import FRAMEWORKS
from irforge.rules.products import Ir, Source
from irforge.spec.manifest import mo_options
from irforge.spec.manifest.model import Deployment, Variant

Changes = dict[str, str | list[str]]

_SECONDS = 180
"""A failure is never stored, so each build that meets it pays for the search again."""


class GaveUp(Exception):
    """The search has had its time."""


class Tried(NamedTuple):
    ir: Ir | None
    error: TaskError | None


class Trials:
    def __init__(self, ctx: Context, variant: Variant) -> None:
        self.ctx, self.model = ctx, variant.model
        self._precision = "FP32" if variant.precision == "INT8" else variant.precision
        blobs = (target for target in self.model.targets if target.device.kind == "MYRIAD")
        self.target = variant.target if isinstance(variant, Deployment) else next(blobs, None)
        self.source: Source = FRAMEWORKS[self.model.framework].gather(ctx, self.model)
        self._deadline = time.monotonic() + min(_SECONDS, self.model.table.timeout)
        self._done: dict[str, Tried] = {}

    def failed(self, error: TaskError) -> None:
        """Spares it the conversion that is known to fail."""
        self._done[str({})] = Tried(None, error)

    def outline(self) -> Outline | None:
        if not (tool := self.source.outline):
            return None
        own = {key: value for key, value in self.model.params.items() if key in ("input", "saved_model_tags")}
        request = SourceModel(form=self.source.form, params=Params(**own))  # type: ignore[typeddict-item]
        action = Action.of(OUTLINE.at(tool.kind), tool.toolchain, self.source.files, request, warm=tool.warm)
        try:
            return self.ctx.run(action).data
        except TaskError:
            return None

    def params(self, changes: Changes) -> dict[str, Any]:
        params = self.model.params | {key: mo_options.OPTIONS[key].parse(text) for key, text in changes.items()}
        return {key: value for key, value in params.items() if key != "batch" or "input" not in changes}

    def __call__(self, changes: Changes) -> Tried:
        if str(changes) not in self._done:
            if time.monotonic() > self._deadline:
                raise GaveUp
            self._done[str(changes)] = self._build(changes)
        return self._done[str(changes)]

    def _build(self, changes: Changes) -> Tried:
        ir = None
        try:
            model = replace(self.model, params=self.params(changes))
            ir = conversion.run(self.ctx, Variant(model, self._precision)).product
            if self.target:
                family = targets.family(self.target.device.kind)
                family.compile(self.ctx, Deployment(model, self._precision, self.target), ir)
        except TaskError as error:
            return Tried(ir, error)
        except (InternalError, ValueError) as error:  # The latter for a name that the options' syntax cannot hold.
            return Tried(ir, TaskError(str(error)))
        return Tried(ir, None)
