"""The models, precisions and targets that a manifest and the variables ask for."""

import hashlib
from collections.abc import Collection
from fnmatch import fnmatchcase
from typing import NamedTuple

from irforge.base.errors import ConfigError, suggest
from irforge.spec.manifest.load import Manifest
from irforge.spec.manifest.model import Model, Target
from irforge.spec.manifest.problems import Problems
from irforge.spec.settings import Settings


class Chosen(NamedTuple):
    model: Model
    precision: str
    targets: list[tuple[Target, bool]]
    """Each target, with True if the command line asks for it although the model's own targets lack it."""


def _matching(variable: str, patterns: list[str], names: Collection[str], lenient: bool) -> set[str]:
    matched: set[str] = set()
    for pattern in patterns:
        matches = {name for name in names if fnmatchcase(name, pattern)}
        if not (matches or lenient):
            raise ConfigError(f"{variable}={pattern} matches no {variable} of the manifest. {suggest(pattern, names)}")
        matched |= matches
    return matched if patterns else set(names)


def shard_of(name: str, count: int) -> int:
    """Return a model's shard. It depends on the name alone, so adding a model moves no other."""
    return int.from_bytes(hashlib.sha256(name.encode()).digest()[:8]) % count + 1


def _targets(manifest: Manifest, model: Model, wanted: list[str], lenient: bool) -> list[tuple[Target, bool]]:
    chosen: dict[str, tuple[Target, bool]] = {}
    for name in wanted:
        matches = [
            listed
            for listed in model.targets
            if name.casefold() in (listed.name.casefold(), listed.device.kind.casefold())
        ]
        if not matches:
            problems = Problems()
            if not (target := manifest.book.resolve(name, model.table.device_config, ["target"], problems)):
                if lenient:
                    continue
                raise ConfigError(f"target={name}: {problems[0].message}")
            matches = [listed for listed in model.targets if target.name in (listed.name, str(listed.device))]
            if not matches:
                chosen.setdefault(target.name, (target, model.table.targets is not None))
        chosen |= {target.name: (target, False) for target in matches}
    return list(chosen.values()) if wanted else [(target, False) for target in model.targets]


def _served(chosen: list[Chosen]) -> set[tuple[str, str]]:
    """Return each model and target for which something can be built."""
    return {
        (model.family, target.name)
        for model, precision, targets in chosen
        for target, unlisted in targets
        if precision in target.precisions and not unlisted
    }


def _without_lacking(chosen: list[Chosen], served: set[tuple[str, str]]) -> list[Chosen]:
    """Drop each precision that a target lacks, if it gets another. If it gets none, the task stays, and fails."""

    def stays(model: Model, precision: str, target: Target) -> bool:
        return precision in target.precisions or (model.family, target.name) not in served

    return [
        choice._replace(targets=[pair for pair in choice.targets if stays(*choice[:2], pair[0])]) for choice in chosen
    ]


def select(manifest: Manifest, settings: Settings, *, lenient: bool = False) -> list[Chosen]:
    """Return what to build. With `lenient`, the variables may name what the manifest lacks."""
    known = {*manifest.models, *(model.family for model in manifest.models.values())}
    names = _matching("model", settings.models, known, lenient)
    models = {name: model for name, model in manifest.models.items() if name in names or model.family in names}
    offered = {precision for model in models.values() for precision in model.precisions}
    precisions = _matching("precision", settings.precisions, offered, lenient)
    families, whole = {model.family for model in models.values()}, []
    for model in (model for model in manifest.models.values() if model.family in families):
        targets = _targets(manifest, model, settings.targets, lenient)
        whole += [Chosen(model, precision, targets) for precision in model.precisions]
    chosen = [choice for choice in whole if choice.model.name in models and choice.precision in precisions]
    if (
        chosen
        and settings.targets
        and not lenient
        and all(unlisted for choice in chosen for _, unlisted in choice.targets)
    ):
        raise ConfigError(
            f"target={','.join(settings.targets)} would build nothing, as each model has targets of its own and this "
            "is not among them. Add it to a model's targets."
        )
    # A target that the command line names must get something from this very run.
    chosen = _without_lacking(chosen, _served(chosen if settings.targets else whole))
    shard = settings.shard
    return [choice for choice in chosen if not shard or shard_of(choice.model.family, shard[1]) == shard[0]]
