"""Builds a model with other `mo_params`, given as the user would paste them."""

import contextlib
import time
from typing import Any, NamedTuple

from msgspec.structs import replace

from irforge.base.errors import InternalError, TaskError
from irforge.converters.contracts import OUTLINE, Outline, Params, SourceModel
from irforge.engine.action import Action, Files
from irforge.rules import building, extensions, targets
from irforge.rules.context import Context
from irforge.rules.formats import FORMATS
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
        # Advice for a conversion must suit the model's targets too. A portable one can be tried on any machine.
        families = ((target, targets.family(target.device.kind)) for target in self.model.targets)
        portable = (target for target, family in families if family.portable and family.starts_from == "IR")
        self.target = variant.target if isinstance(variant, Deployment) else next(portable, None)
        self.source: Source = FORMATS[self.model.format].gather(ctx, self.model)
        self._deadline = time.monotonic() + min(_SECONDS, self.model.table.timeout)
        self._done: dict[str, Tried] = {}

    def failed(self, error: TaskError) -> None:
        """Record that the model fails as it is, so that it is not converted again."""
        self._done[str({})] = Tried(None, error)

    def outline(self) -> Outline | None:
        if not (tool := self.source.outline):
            return None
        shaping = {key: value for key, value in self.model.params.items() if key in ("input", "saved_model_tags")}
        request = SourceModel(form=self.source.form, params=Params(**shaping))  # type: ignore[typeddict-item]
        action = Action.of(OUTLINE.at(tool.kind), tool.toolchain, self.source.files, request, warm=tool.warm)
        try:
            return self.ctx.run(action).data
        except TaskError:
            return None

    def params(self, changes: Changes) -> dict[str, Any]:
        params = self.model.params | {key: mo_options.OPTIONS[key].parse(text) for key, text in changes.items()}
        return {key: value for key, value in params.items() if key != "batch" or "input" not in changes}

    def graph(self, changes: Changes, ir: Ir) -> Files:
        """Return the model with these changes as OpenVINO IR, on which shapes are tried, or nothing if it has none."""
        with contextlib.suppress(TaskError):
            variant = Variant(replace(self.model, params=self.params(changes)), self._precision)
            ir = ir if ir.format == "IR" else building.in_format(self.ctx, variant)
            return ir.files | extensions.for_the_cpu(self.ctx, self.model)
        return {}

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
            if not self.target:
                return Tried(building.in_format(self.ctx, Variant(model, self._precision)), None)
            variant = Deployment(model, self._precision, self.target)
            building.artifact(self.ctx, variant, ir := building.start(self.ctx, variant))
        except TaskError as error:
            return Tried(ir, error)
        except (InternalError, ValueError) as error:  # The latter for a name that the options' syntax cannot hold.
            return Tried(ir, TaskError(str(error)))
        return Tried(ir, None)
