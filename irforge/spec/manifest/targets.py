"""Resolves a target's name into a device with checked options."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from irforge.base.errors import ConfigError, suggest
from irforge.base.files import digest_of
from irforge.spec.manifest import layers
from irforge.spec.manifest.catalogue import Catalogue
from irforge.spec.manifest.devices import COMPOSITES, Device, parse_device
from irforge.spec.manifest.model import Target, name_problem, resolve_path
from irforge.spec.manifest.problems import Problems
from irforge.spec.manifest.schema import DeviceConfig
from irforge.spec.manifest.text import KeyPath, read_yaml

_WITHOUT_A_TARGET = (*COMPOSITES, "BATCH", "GNA", "VPUX")
"""The devices without a target that a device_config shared with OpenVINO's own tools may have settings for."""
_TAKES_A_KEYWORD = re.compile(r"(HINT|MODE|LEVEL|PRIORITY|THROTTLE|STREAMS|BIND_THREAD|TYPE|POLICY|PROTOCOL|PLATFORM)$")


class TargetBook:
    """The [targets] tables. Options are layered: the device's table, the named target's, then the model's own."""

    def __init__(
        self,
        tables: dict[str, dict[str, Any]],
        catalogue: Catalogue,
        root: Path,
        command_line_config: Path | None,
        reading: Callable[[Path], None],
    ) -> None:
        self._tables = {name.casefold(): (name, layers.fold_case(table)) for name, table in tables.items()}
        self._root, self._catalogue, self._reading = root, catalogue, reading
        self._files: dict[Path, Any] = {}
        self._command_line_config = self._read(command_line_config) if command_line_config else None
        self._resolved: dict[tuple[str, str], Target] = {}

    def check(self, names: list[str], problems: Problems) -> None:
        for name in names:
            spelling, table = self._tables[name.casefold()]
            if spelling != name:
                problems.add(["targets", name], f'this differs from "{spelling}" only in letter case. Keep one.')
            elif "device" in table and (problem := name_problem(name)):
                problems.add(["targets", name], problem)
            else:
                self.resolve(name, None, ["targets", name], problems)

    def resolve(
        self, item: str | dict[str, Any], model_config: DeviceConfig | None, path: KeyPath, problems: Problems
    ) -> Target | None:
        inline = {} if isinstance(item, str) else layers.fold_case(item)
        name = item if isinstance(item, str) else inline.pop("name", inline.get("device"))
        if not isinstance(name, str):
            problems.add(path, 'a table here needs a name, such as { name = "MYRIAD", shaves = 4 }.')
            return None
        memo = (name, digest_of([inline, model_config]) if inline or model_config else "")
        if memo not in self._resolved:
            try:
                target = self._build(name, inline, model_config, path, problems)
            except (ValueError, ConfigError) as error:
                problems.add(path, f"{error}".rstrip(".") + ("" if str(error).endswith("?") else "."))
                return None
            if target is None:
                return None
            self._resolved[memo] = target
        return self._resolved[memo]

    def _build(
        self, name: str, inline: dict[str, Any], model_config: DeviceConfig | None, path: KeyPath, problems: Problems
    ) -> Target | None:
        spelling, named = self._tables.get(name.casefold(), (name, {}))
        device_text = inline.get("device", named.get("device"))
        text = str(device_text or name)
        preset = self._catalogue.preset(alias := text.upper())
        device = self._device(preset[0] if preset else text)
        if device_text and name != device_text and (problem := name_problem(spelling)):
            raise ValueError(problem)
        keys = dict.fromkeys([alias, name] if preset else [device.kind, str(device), name])
        stack = [self._tables.get(key.casefold(), (key, {})) for key in keys]
        if preset:
            stack = [
                (alias, dict(preset[1])),
                *(pair for pair in stack if str(pair[1].get("device", alias)).upper() == alias),
            ]
        places: list[KeyPath] = [*(["targets", key] for key, _ in stack), path]
        tables = [{k: v for k, v in table.items() if k != "device"} for table in (*(t for _, t in stack), inline)]

        merged: dict[str, Any] = {}
        for table in tables:
            merged = layers.merge(merged, table)
        family, wrong = self._catalogue.target(device.kind), Problems()
        assert family
        options = wrong.convert(merged, family.options, [])
        for inside, message in wrong:
            culprits = [place for place, table in zip(places, tables, strict=True) if inside[:1] and inside[0] in table]
            refusal = inside and family.refused.get(str(inside[0]))
            blamed = culprits or [place for place, table in zip(places, tables, strict=True) if table] or [path]
            problems.add([*blamed[-1], *inside], refusal or message)
        if options is None:
            return None

        config: dict[str, dict[str, str]] = {}
        configs = [table.get("device_config") for table in tables]
        for layer in (*configs[:-1], model_config, configs[-1], self._command_line_config):
            for key, settings in self._by_device(layer, device).items():
                config[key] = config.get(key, {}) | settings
        name = spelling if device_text and name != device_text else alias if preset else str(device)
        return Target(name, device, options, config, self._catalogue.provider(device.kind), family.precisions)

    def _device(self, text: str) -> Device:
        named = [name for name, table in self._tables.values() if "device" in table]
        try:
            device = parse_device(text)
        except ValueError:
            if set(text) & set(":.(") or text.upper() in COMPOSITES:
                raise
            device = Device(text)
        for member in device.physical:
            if not self._catalogue.target(member.kind):
                advice = suggest(member.kind, [*self._catalogue.target_kinds(), *self._catalogue.presets, *named])
                raise ValueError(f'"{member.kind}" is no device, and no [targets] table with a device key. {advice}')
        family = self._catalogue.target(device.kind)
        if unfit := [member.kind for member in device.members if family and member.kind not in family.members]:
            raise ValueError(f"{device.kind} runs on today's OpenVINO, which has no {unfit[0]}. Make it its own target")
        return device

    def _read(self, path: Path) -> Any:
        if path not in self._files:
            self._reading(path)
            self._files[path] = read_yaml(path, typed=False) or {}
            if not isinstance(self._files[path], dict):
                raise ConfigError(f"{path} must hold `KEY: value` lines, flat or under device names.")
        return self._files[path]

    def _by_device(self, config: Any, device: Device) -> dict[str, dict[str, str]]:
        """Return each device's settings. Flat ones are for the target's, and a table for the device it names."""
        if isinstance(config, str):
            config = self._read(resolve_path(self._root, config))
        settings: dict[str, dict[str, str]] = {}
        for key, value in (config or {}).items():
            if isinstance(value, dict):
                named = Device(key.upper()) if key.upper() in COMPOSITES else parse_device(key)
                if not (named.kind in _WITHOUT_A_TARGET or self._catalogue.target(named.kind)):
                    advice = suggest(named.kind, self._catalogue.target_kinds())
                    if preset := self._catalogue.preset(named.kind):
                        advice = f"{named.kind} takes the settings of {preset[0]}."
                    raise ValueError(f'device_config has settings for "{key}", which is no device. {advice}')
                for member in (device, *device.members):
                    if named.kind == member.kind and named.identifier in ("", member.identifier):
                        settings.setdefault(member.name, {}).update({k: _setting(k, v) for k, v in value.items()})
            else:
                settings.setdefault(device.name, {})[key] = _setting(key, value)
        return settings


def _setting(key: str, value: Any) -> str:
    if isinstance(value, dict | list):
        raise ValueError(f"{key} in device_config must be a single value")
    text = str(value).strip()
    if _TAKES_A_KEYWORD.search(key):  # OpenVINO spells its types in small letters, and its other keywords in capitals.
        text = text.lower() if "PRECISION" in key else text.upper()
    return {"true": "YES", "yes": "YES", "false": "NO", "no": "NO"}.get(text.lower(), text)
