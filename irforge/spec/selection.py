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
    """True with one that the command line asks for, although the model has targets of its own and not this."""


def _matching(variable: str, patterns: list[str], names: Collection[str], lenient: bool) -> set[str]:
    found: set[str] = set()
    for pattern in patterns:
        matches = {name for name in names if fnmatchcase(name, pattern)}
        if not (matches or lenient):
            raise ConfigError(f"{variable}={pattern} matches no {variable} of the manifest. {suggest(pattern, names)}")
        found |= matches
    return found if patterns else set(names)


def shard_of(name: str, count: int) -> int:
    """Depends on the name alone, so adding a model moves no other."""
    return int.from_bytes(hashlib.sha256(name.encode()).digest()[:8]) % count + 1


def _targets(manifest: Manifest, model: Model, wanted: list[str], lenient: bool) -> list[tuple[Target, bool]]:
    chosen: dict[str, tuple[Target, bool]] = {}
    for name in wanted:
        matches = [t for t in model.targets if name.casefold() in (t.name.casefold(), t.device.kind.casefold())]
        if not matches:
            problems = Problems()
            if not (target := manifest.book.resolve(name, model.table.device_config, ["target"], problems)):
                if lenient:
                    continue
                raise ConfigError(f"target={name}: {problems[0].message}")
            matches = [t for t in model.targets if target.name in (t.name, str(t.device))]
            if not matches:
                chosen.setdefault(target.name, (target, model.table.targets is not None))
        chosen |= {target.name: (target, False) for target in matches}
    return list(chosen.values()) if wanted else [(target, False) for target in model.targets]


def select(manifest: Manifest, settings: Settings, *, lenient: bool = False) -> list[Chosen]:
    """With `lenient`, the variables may name what the manifest lacks."""
    known = {*manifest.models, *(model.family for model in manifest.models.values())}
    names = _matching("model", settings.models, known, lenient)
    models = [model for name, model in manifest.models.items() if name in names or model.family in names]
    precisions = _matching("precision", settings.precisions, {p for m in models for p in m.precisions}, lenient)
    chosen = []
    for model in models:
        targets = _targets(manifest, model, settings.targets, lenient)
        if not settings.shard or shard_of(model.family, settings.shard[1]) == settings.shard[0]:
            chosen += [Chosen(model, precision, targets) for precision in model.precisions if precision in precisions]
    return chosen
