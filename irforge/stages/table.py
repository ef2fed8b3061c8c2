"""The table of stages. Tasks, `plan`, the reports and the lock all read it."""

import functools
from collections.abc import Callable
from typing import Literal, NamedTuple

from irforge.rules import formats, targets
from irforge.spec.manifest.model import Deployment, Variant


class Stage(NamedTuple):
    doc: str
    per: Literal["precision", "target"]
    """It has a task for each precision of a model, or for each target of that too."""
    needs: tuple[str, ...]
    """Earlier stages. From one that fans out wider than itself, it gets a list of variants with their products."""
    rule: str
    """A function of the context, the variant and those products, which returns `Made`. It is imported when needed."""
    stem: str
    """Where its files go, less their suffixes."""
    suffixes: tuple[str, ...]
    """Of the files that it may have left there. A .json among them lists any others, under `hashes.files`."""
    declares: Callable[[Variant], tuple[str, ...]] = lambda variant: ()
    """The suffixes that are known before it runs, so that a user's task can name those files in its file_dep."""
    locked: Callable[[Variant], bool] = lambda variant: False
    """Whether models.lock records it: its files are the same bytes on every machine."""
    judges: bool = False
    """It passes a verdict, with evidence and metrics."""
    places_nothing: str | None = None
    """A function of the context and the variant that tells, with no store, that its task has no files."""


_ON_REQUEST = {".tar.xz": "nn_archive", ".superblob": "superblob", ".xml": "lowered_ir", ".bin": "lowered_ir"}


def _ir(variant: Variant) -> tuple[str, ...]:
    return () if formats.FRAMEWORKS[variant.model.framework].ready else (".xml", ".bin")


def _artifact(variant: Variant) -> tuple[str, ...]:
    suffix = targets.suffix(variant.target.device.kind) if isinstance(variant, Deployment) else ""
    options = variant.target.options if isinstance(variant, Deployment) else None
    asked = [own for own, option in _ON_REQUEST.items() if getattr(options, option, False)]
    return (suffix, ".json", *asked) if suffix else ()


def _portable(variant: Variant) -> bool:
    return isinstance(variant, Deployment) and targets.family(variant.target.device.kind).portable


STAGES = {
    "convert": Stage(
        "Convert the models to OpenVINO IR",
        per="precision",
        needs=(),
        rule="irforge.stages.convert:converted",
        stem="{converted}/{model}/{precision}/{model}",
        suffixes=(".xml", ".bin"),
        declares=_ir,
        locked=lambda variant: True,
        places_nothing="irforge.formats.ir.conversion:places_nothing",
    ),
    "compile": Stage(
        "Compile a blob for each target",
        per="target",
        needs=("convert",),
        rule="irforge.stages.advised:compile",
        stem="{compiled}/{model}/{precision}/{target}/{model}",
        suffixes=(".blob", ".ort", ".json"),
        declares=_artifact,
        locked=_portable,
        places_nothing="irforge.stages.compile:places_nothing",
    ),
    "validate": Stage(
        "Check by inference that each artifact computes what its source does",
        per="target",
        needs=("convert", "compile"),
        rule="irforge.stages.validate:run",
        stem="{reports}/profiles/{model}/{precision}/{target}",
        suffixes=(".csv",),
        judges=True,
    ),
}


@functools.cache
def up_to(last: str) -> list[str]:
    """A stage and all that it needs, in the table's order."""
    wanted = {last}
    for name in reversed(STAGES):
        wanted |= set(STAGES[name].needs if name in wanted else ())
    return [name for name in STAGES if name in wanted]


@functools.cache
def after(first: str) -> list[str]:
    """A stage and all that need it."""
    return [name for name in STAGES if first in up_to(name)]
