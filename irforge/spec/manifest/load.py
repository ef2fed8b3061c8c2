"""models.toml in, a checked Manifest out, or a ConfigError that lists every problem."""

import functools
import unicodedata
from collections.abc import Callable
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from irforge.base.errors import ConfigError, suggest
from irforge.spec.manifest import adapters, candidates, checks, layers, mo_options, schema
from irforge.spec.manifest.catalogue import Catalogue
from irforge.spec.manifest.model import Model, Target, name_problem
from irforge.spec.manifest.problems import Problem, Problems
from irforge.spec.manifest.targets import TargetBook
from irforge.spec.manifest.text import KeyPath, Lines, check_depth, parse_toml, read_text

MAX_MODELS = 20_000
MAX_PROBLEMS_SHOWN = 50
SECTIONS = ("build", "defaults", "targets", "toolchains", "models", "baseline", "release")


class Manifest:
    """A checked manifest. `content` stands in for the file, and `reading` hears of each file before it is read."""

    def __init__(
        self,
        path: Path,
        catalogue: Catalogue,
        *,
        device_config: Path | None = None,
        content: layers.Raw | None = None,
        reading: Callable[[Path], None] = lambda path: None,
    ) -> None:
        self.path, self._catalogue = path, catalogue
        self._model_table = catalogue.model_table
        self._source_keys = [framework.keys for framework in catalogue.formats.values()]
        self._owners = {key: name for name, framework in catalogue.formats.items() for key in framework.keys}
        self.root = path.absolute().parent
        reading(path)
        if content is None and not path.exists():
            raise ConfigError(f"There is no {path}. Start one with `irforge init` or `irforge add MODEL`.")
        self._text = read_text(path) if content is None else ""
        raw = parse_toml(self._text, path) if content is None else content
        check_depth(raw, path)
        self._problems = problems = Problems()
        self._layers: dict[str, list[KeyPath]] = {}
        """The tables that make up each model, its own first."""

        for key in raw.keys() - SECTIONS:
            problems.add([key], f"unknown table. {suggest(key, SECTIONS)}")
        self.build = problems.convert(raw.get("build", {}), schema.Build, ["build"]) or schema.Build()
        self.release = problems.convert(raw.get("release", {}), schema.Release, ["release"]) or schema.Release()
        if self.release.name is not None and (problem := name_problem(self.release.name)):
            problems.add(["release", "name"], problem)
        self.baseline = problems.convert(raw.get("baseline", {}), schema.Baseline, ["baseline"]) or schema.Baseline()
        self._baseline = raw.get("baseline", {}) if self.baseline != schema.Baseline() else {}
        self.toolchains = self._interpreters(self._tables(raw, "toolchains"))
        target_tables = self._tables(raw, "targets")
        self.book = TargetBook(target_tables, catalogue, self.root, device_config, reading)
        self.book.check(list(target_tables), problems)
        self.models = self._models(raw)
        if problems:
            raise ConfigError(self._describe(problems))

    @property
    def project(self) -> str:
        return self.release.name or self.root.resolve().name

    def limits(self) -> dict[str, schema.Baseline]:
        """Return each model's limits, by the name under which it is compared."""
        return {model.family: model.table.baseline or self.baseline for model in self.models.values()}

    def has_task(self, task_name: str) -> bool:
        """Tell whether a task of this name can be asked for."""
        parts = task_name.split(":")
        if len(parts) < 3 or not (model := self.models.get(parts[1])) or parts[2] not in model.precisions:
            return False
        if len(parts) == 3 or parts[3] in (target.folder for target in model.targets):
            return True
        return model.table.targets is None and self.book.resolve(parts[3], None, [], Problems()) is not None

    def locate(self, path: KeyPath) -> tuple[str, str]:
        """Return the file and line of a key, and that line's text. A model's key may be in an inherited table."""
        places = [path]
        if len(path) > 2 and path[0] == "models":
            tables = self._layers.get(str(path[1]), [path[:2]])
            places = [[*table, *path[2:]] for table in (*tables, ["defaults"])]
        if "mo_params" in path:
            places += [[("mo_flags" if part == "mo_params" else part) for part in place] for place in places]
        hits = [(hit[1] - len(place), hit[0]) for place in places if (hit := self._lines.find(place))]
        deep_enough = [hit for hit in hits if hit[0] > 2 - len(path)] or hits[:1]
        if not deep_enough:
            return str(self.path), ""
        line = max(deep_enough, key=lambda hit: hit[0])[1]
        return f"{self.path}:{line}", self._lines.text(line)

    @functools.cached_property
    def _lines(self) -> Lines:
        return Lines(self._text)

    def _describe(self, problems: list[Problem]) -> str:
        lines: dict[tuple[str, Any, str], str] = {}
        for path, message in problems[: 20 * MAX_PROBLEMS_SHOWN]:
            place = self.locate(path)[0]
            key = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path)[1:]
            lines.setdefault((place, path[2:] or path, message), f"{place}: {key[:200]}: {message}")
        shown = sorted(lines.items(), key=lambda item: (len(item[0][0]), item[0][0]))[:MAX_PROBLEMS_SHOWN]
        if len(lines) == 1:
            return shown[0][1]
        more = "\n  …and more" if len(lines) > len(shown) else ""
        return f"{self.path} has {len(lines)} problems:" + "".join(f"\n  {line}" for _, line in shown) + more

    def _tables(self, raw: layers.Raw, section: str) -> dict[str, layers.Raw]:
        tables = self._problems.convert(raw.get(section, {}), dict[str, Any], [section]) or {}
        for name in [name for name, table in tables.items() if not isinstance(table, dict)]:
            self._problems.add([section, name], f"expected a table. Put these keys under [{section}.NAME].")
            del tables[name]
        return tables

    def _interpreters(self, tables: dict[str, layers.Raw]) -> dict[str, schema.Interpreter]:
        interpreters = {}
        for name, table in tables.items():
            if name not in self._catalogue.toolchains() and not self._catalogue.target(name.upper()):
                known = [*self._catalogue.toolchains(), *map(str.lower, self._catalogue.target_kinds())]
                self._problems.add(["toolchains", name], f"unknown toolchain. {suggest(name, known)}")
            elif interpreter := self._problems.convert(table, schema.Interpreter, ["toolchains", name]):
                interpreters[name] = interpreter
        return interpreters

    def _models(self, raw: layers.Raw) -> dict[str, Model]:
        problems, tables = self._problems, self._tables(raw, "models")
        if len(tables) > MAX_MODELS:
            raise ConfigError(f"{self.path} has {len(tables):,} models, and the limit is {MAX_MODELS:,}. Split it.")
        defaults = problems.convert(raw.get("defaults", {}), dict[str, Any], ["defaults"]) or {}
        defaults = layers.tidy(defaults, ["defaults"], problems)
        if not tables:
            problems.convert(defaults, self._model_table, ["defaults"])
        self._targets(self.build.targets, None, ["build", "targets"], problems)
        tables = {name: layers.tidy(table, ["models", name], problems) for name, table in tables.items()}
        models: dict[str, Model] = {}
        spellings: dict[str, str] = {}
        for name in tables:
            if problem := name_problem(name):
                problems.add(["models", name], problem)
            chain = layers.ancestry(name, tables, problems)
            for member, model in (self._family(chain, tables, defaults) if chain else {name: None}).items():
                if first := spellings.get(folder := unicodedata.normalize("NFC", member).casefold()):
                    problems.add(["models", name], f'on many disks this is the same folder as "{first}". Rename one.')
                spellings.setdefault(folder, member)
                if model:
                    models[member] = model
        return models

    def _family(self, chain: list[str], tables: dict[str, layers.Raw], defaults: layers.Raw) -> dict[str, Model | None]:
        """Return a model, or in its place its candidates."""
        name, raw = chain[0], dict(layers.flatten(chain, tables, defaults, self._source_keys))
        if isinstance(raw.get("baseline"), dict):
            raw["baseline"] = layers.merge(self._baseline, raw["baseline"])
        below = self._layers[name] = [["models", link] for link in chain]
        whole = {}
        for candidate, table in candidates.tables(name, raw, self._source_keys, self._problems).items():
            self._layers[f"{name}@{candidate}"] = [*([*path, "candidates", candidate] for path in below), *below]
            whole[f"{name}@{candidate}"] = table
        members = {
            member: self._model(member, table, self._problems) for member, table in (whole or {name: raw}).items()
        }
        if "objective" in raw:
            plain = self._model(name, raw, lacking := Problems())
            rivals = candidates.as_rivals(name, list(filter(None, members.values())), None if lacking else plain)
            members |= {model.name: model for model in rivals}
        return members

    def _model(self, name: str, raw: layers.Raw, problems: Problems) -> Model | None:
        path = ["models", name]
        table = problems.convert(raw, self._model_table, path)
        framework = checks.find_framework(raw, self._catalogue.formats, self._owners, path, problems)
        # The rest is checked even where the table is wrong, so that all problems come at once.
        flags, options = raw.get("mo_flags"), raw.get("mo_params")
        options = (dict.fromkeys(map(str, flags), True) if isinstance(flags, list) else {}) | (
            options if isinstance(options, dict) else {}
        )
        if table and table.batch:
            options["batch"] = table.batch
        params = mo_options.normalise(options, framework, [*path, "mo_params"], problems) if framework else {}
        config = table.device_config if table else None
        if "targets" in raw:
            targets = self._targets(raw["targets"], config, [*path, "targets"], problems)
        else:
            targets = self._targets(self.build.targets or ["CPU"], config, ["build", "targets"], problems)
        if table is None or framework is None:
            return None
        kind, precisions = self._catalogue.formats[framework], list(dict.fromkeys(table.precisions or ["FP16"]))
        sources = {key: getattr(table, key) for key in kind.keys if key in raw}
        model = Model(name, adapters.with_a_metric(table), framework, params, precisions, targets, sources)
        checks.check_model(model, kind, path, problems)
        quantised_here = "INT8" in precisions and "INT8" not in table.irs
        return replace(model, held_out=(model.calibration,)) if quantised_here else model

    def _targets(
        self, items: Any, config: schema.DeviceConfig | None, path: KeyPath, problems: Problems
    ) -> list[Target]:
        usable = [item for item in items if isinstance(item, str | dict)] if isinstance(items, list) else []
        return [target for item in usable if (target := self.book.resolve(item, config, path, problems))]
