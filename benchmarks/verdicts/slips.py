"""Slips in a manifest or its data, which the reference shares. Each gives a table, or None if it does not apply."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

Table = dict[str, Any]


class Setting(NamedTuple):
    name: str
    table: Table
    """The sound model's, with its data."""
    samples: np.ndarray
    classes: np.ndarray | None
    """Of a classifier: what the sound model says of each sample, which stands in for the truth."""
    folder: Path
    """The project's, for further files."""

    @property
    def scale(self) -> list[float] | None:
        """Return what is built in, if the model takes bytes."""
        return self.table["mo_params"].get("scale_values") if self.samples.dtype == np.uint8 else None

    def with_params(self, **params: list[float]) -> Table:
        return self.table | {"mo_params": self.table["mo_params"] | params}

    def with_file(self, key: str, content: np.ndarray | str) -> Table:
        path = self.folder / f"own/{self.name}-{key}.{'txt' if isinstance(content, str) else 'npy'}"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content) if isinstance(content, str) else np.save(path, content)
        return self.table | {"validate": self.table["validate"] | {key: f"own/{path.name}"}}


def _unit_mean(setting: Setting) -> Table | None:
    """The mean and scale are those for pixels from 0 to 1."""
    means = setting.table["mo_params"].get("mean_values")
    if not (setting.scale and means):
        return None
    return setting.with_params(mean_values=[m / 255 for m in means], scale_values=[s / 255 for s in setting.scale])


def _scale_as_factor(setting: Setting) -> Table | None:
    return setting.scale and setting.with_params(scale_values=[1 / scale for scale in setting.scale])


def _normalised_twice(setting: Setting) -> Table | None:
    return setting.scale and setting.with_file("data", setting.samples / np.float32(255))


def _wrong_candidate(setting: Setting) -> Table | None:
    """The only candidate has a mean and a scale of its own."""
    wrong = setting.scale and {"mo_params": {"mean_values": [200], "scale_values": [8 * s for s in setting.scale]}}
    return wrong and setting.table | {"objective": "smallest", "candidates": {"wrong": wrong}}


def _renumbered_classes(setting: Setting) -> Table | None:
    if setting.classes is None:
        return None
    return setting.with_file("annotation", np.where(setting.classes > 0, setting.classes - 1, 1))


def _half_annotated(setting: Setting) -> Table | None:
    if setting.classes is None:
        return None
    kept = np.random.default_rng(zlib.crc32(setting.name.encode())).permutation(len(setting.classes))[::2]
    lines = (f"{setting.name}.npy[{place}] {setting.classes[place]}\n" for place in sorted(kept))
    return setting.with_file("annotation", "".join(lines))


SLIPS: dict[str, Callable[[Setting], Table | None]] = {
    "unit-mean": _unit_mean,
    "scale-as-factor": _scale_as_factor,
    "normalised-twice": _normalised_twice,
    "wrong-candidate": _wrong_candidate,
    "renumbered-classes": _renumbered_classes,
    "half-annotated": _half_annotated,
}
