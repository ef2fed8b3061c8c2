"""The `name=value` variables of the command line."""

import os
import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import NamedTuple, Self

from irforge.base.errors import ConfigError, suggest
from irforge.spec.manifest.devices import split_targets

VARIABLES = {
    "target": "devices or named targets, comma separated",
    "model": "model names or patterns, comma separated",
    "precision": "FP16, FP32 or INT8, comma separated",
    "manifest": "the manifest (default: models.toml)",
    "converted_model_dir": "where the IR goes",
    "device_config": "a YAML file of plugin settings",
    "extensions": "the folder that holds CPU and GPU extensions",
    "jobs": "actions at once (default: the usable cores)",
    "force": "1 runs the selected actions again, whatever the store holds",
    "remote": "URL of a shared store; empty for none",
    "remote_mode": "read-write or read-only",
    "scheduler": "address of a Dask scheduler",
    "shard": "k/n builds the k-th of n parts of the models",
    "tuning": "0 runs Model Optimizer without irforge's speed-ups",
    "version": "of a release, such as 1.4",
    "signing_key": "a private key file that signs a release",
}
_FROM_ENVIRONMENT = ("remote", "remote_mode", "signing_key")
_MAY_BE_EMPTY = ("remote", "version", "signing_key")
_SWITCHES = {"1": True, "true": True, "yes": True, "on": True, "0": False, "false": False, "no": False, "off": False}


def check_names(variables: Collection[str], declared: Collection[str] = ()) -> None:
    known = [*VARIABLES, *declared]
    if unknown := [f'Unknown variable "{name}". {suggest(name, known)}' for name in variables if name not in known]:
        raise ConfigError("\n".join(unknown))


class Settings(NamedTuple):
    manifest: Path
    targets: list[str]
    models: list[str]
    precisions: list[str]
    converted_model_dir: Path | None
    device_config: Path | None
    extensions: Path | None
    jobs: int | None
    force: bool
    remote: str | None
    remote_mode: str | None
    scheduler: str | None
    shard: tuple[int, int] | None
    tuning: bool | None
    version: str | None = None
    signing_key: Path | None = None

    @classmethod
    def parse(cls, variables: Mapping[str, str], start: Path) -> Self:
        """Read the variables. Paths are relative to `start`, the folder in which the command was typed."""
        inherited = {name: value for name in _FROM_ENVIRONMENT if (value := os.environ.get(f"IRFORGE_{name.upper()}"))}
        values = inherited | {name: value.strip() for name, value in variables.items() if name in VARIABLES}

        def wrong(name: str, wanted: str) -> ConfigError:
            return ConfigError(f"{name}={values[name]} is not valid. Give {wanted}.")

        def path(name: str) -> Path | None:
            return start / os.path.expanduser(values[name]) if name in values else None

        def items(name: str) -> list[str]:
            return [item.strip() for item in values.get(name, "").split(",") if item.strip()]

        def switch(name: str) -> bool | None:
            if name in values and values[name].lower() not in _SWITCHES:
                raise wrong(name, "1 or 0")
            return _SWITCHES.get(values.get(name, "").lower())

        for name, value in values.items():
            if not value.strip(",; ") and name not in _MAY_BE_EMPTY:
                raise wrong(name, VARIABLES[name])
        if not re.fullmatch(r"[1-9][0-9]{0,2}", values.get("jobs", "1")):
            raise wrong("jobs", "a number from 1 to 999")
        if values.get("remote_mode", "read-only") not in ("read-only", "read-write"):
            raise wrong("remote_mode", VARIABLES["remote_mode"])
        shard = re.fullmatch(r"([0-9]{1,6})/([0-9]{1,6})", values.get("shard", "1/1"))
        if not shard or not 1 <= int(shard[1]) <= int(shard[2]):
            raise wrong("shard", "k/n with k from 1 to n, such as 1/4")
        if (extensions := path("extensions")) and not extensions.is_dir():
            raise wrong("extensions", "a folder that exists")
        manifest = path("manifest") or Path("models.toml")
        if manifest.is_dir():
            manifest /= "models.toml"
        remote = values.get("remote")
        return cls(
            manifest=manifest.relative_to(Path.cwd()) if manifest.is_relative_to(Path.cwd()) else manifest,
            targets=split_targets(values.get("target", "")),
            models=items("model"),
            precisions=[item.upper() for item in items("precision")],
            converted_model_dir=path("converted_model_dir"),
            device_config=path("device_config"),
            extensions=extensions,
            jobs=int(values["jobs"]) if "jobs" in values else None,
            force=bool(switch("force")),
            remote=str(start / os.path.expanduser(remote)) if remote and "://" not in remote else remote,
            remote_mode=values.get("remote_mode"),
            scheduler=values.get("scheduler"),
            shard=(int(shard[1]), int(shard[2])) if "shard" in values else None,
            tuning=switch("tuning"),
            version=values.get("version") or None,
            signing_key=path("signing_key") if values.get("signing_key") else None,
        )
