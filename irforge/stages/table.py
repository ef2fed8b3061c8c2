"""The table of stages. Tasks, `plan`, the reports and the lock all read it."""

import functools
from collections.abc import Callable
from typing import Literal, NamedTuple

from irforge.rules import formats, targets
from irforge.spec.manifest.model import Deployment, Target, Variant


class Stage(NamedTuple):
    doc: str
    per: Literal["precision", "target"]
    """Whether it has a task for each precision of a model, or for each target of that too."""
    needs: tuple[str, ...]
    """The earlier stages. From one that has more tasks than itself, it gets a list of variants with their products."""
    rule: str
    """A function of the context, the variant and those products, which returns `Made`. It is imported when needed."""
    stem: str
    """The path of its files, without their suffixes."""
    suffixes: tuple[str, ...]
    """The suffixes of the files that it may have left there. A .json among them lists any others."""
    declares: Callable[[Variant], tuple[str, ...]] = lambda variant: ()
    """The suffixes that are known before it runs, so that a user's task can name those files in its file_dep."""
    locked: Callable[[Variant], bool] = lambda variant: False
    """Whether models.lock records it: its files are the same bytes on every machine."""
    judges: bool = False
    """Whether it passes a verdict, with evidence and metrics."""
    places_nothing: str | None = None
    """A function of the context and the variant that tells, with no store, that its task has no files."""
    needs_nothing: Callable[[Target, str], bool] = lambda target, precision: False
    """Whether the task for a target and a precision does without the earlier stages."""


def _ir(variant: Variant) -> tuple[str, ...]:
    return () if formats.FORMATS[variant.model.format].ready else (".xml", ".bin")


def _artifact(variant: Variant) -> tuple[str, ...]:
    if not isinstance(variant, Deployment) or not (family := targets.family(variant.target.device.kind)).suffix:
        return ()
    return (family.suffix, ".json", *family.also_writes(variant.target.options))


def _starts_elsewhere(target: Target, precision: str) -> bool:
    return not targets.family(target.device.kind).takes_converted(precision)


def _portable(variant: Variant) -> bool:
    return isinstance(variant, Deployment) and targets.family(variant.target.device.kind).portable


STAGES = {
    "convert": Stage(
        "Convert the models to OpenVINO IR",
        per="precision",
        needs=(),
        rule="irforge.stages.convert:run",
        stem="{converted}/{model}/{precision}/{model}",
        suffixes=(".xml", ".bin"),
        declares=_ir,
        locked=lambda variant: True,
        places_nothing="irforge.stages.convert:places_nothing",
    ),
    "compile": Stage(
        "Compile a blob for each target",
        per="target",
        needs=("convert",),
        rule="irforge.stages.compile:run",
        stem="{compiled}/{model}/{precision}/{target}/{model}",
        suffixes=(".blob", ".ort", ".json"),
        declares=_artifact,
        locked=_portable,
        places_nothing="irforge.stages.compile:places_nothing",
        needs_nothing=_starts_elsewhere,
    ),
    "validate": Stage(
        "Check by inference that each artifact computes what its source does",
        per="target",
        needs=("compile",),
        rule="irforge.stages.validate:run",
        stem="{reports}/profiles/{model}/{precision}/{target}",
        suffixes=(".csv",),
        judges=True,
    ),
}


@functools.cache
def up_to(last: str) -> list[str]:
    """Return a stage and all that it needs, in the table's order."""
    wanted = {last}
    for name in reversed(STAGES):
        wanted |= set(STAGES[name].needs if name in wanted else ())
    return [name for name in STAGES if name in wanted]


@functools.cache
def after(first: str) -> list[str]:
    """Return a stage and all that need it."""
    return [name for name in STAGES if first in up_to(name)]
