"""Open Model Zoo's model.yml: what it downloads, and how it is converted."""

import posixpath
from typing import Any

import msgspec

from irforge.base.errors import ConfigError

PRE_CONVERT = "pre-convert.py"
_SOURCE_OPTIONS = ("input_model", "saved_model_dir", "input_meta_graph")


class _Listed(msgspec.Struct):
    name: str
    source: str | dict[str, Any]
    size: int | None = None
    checksum: str | dict[str, str] | None = None
    sha256: str | None = None


class _Step(msgspec.Struct):
    type: str = msgspec.field(name="$type")
    file: str = ""
    pattern: str = ""
    replacement: str = ""
    count: int = 0


class InputInfo(msgspec.Struct):
    name: str | int
    shape: list[int] | None = None
    layout: str | None = None


class Described(msgspec.Struct):
    files: list[_Listed]
    framework: str = ""
    postprocessing: list[_Step] = []
    input_info: list[InputInfo] = []
    model_optimizer_args: list[str] = []
    conversion_to_onnx_args: list[str] = []
    description: str = ""
    license: str | None = None
    model_info: dict[str, Any] = {}

    @staticmethod
    def of(content: Any, label: object) -> "Described":
        try:
            return msgspec.convert(content, Described)
        except msgspec.ValidationError as error:
            raise ConfigError(f"{label} is no model.yml of the Open Model Zoo: {error}. Correct it.") from None

    def options(self) -> tuple[str, dict[str, Any]]:
        """Return the source, and Model Optimizer's other options. A flag has True."""
        pairs = (argument.lstrip("-").partition("=") for argument in self.model_optimizer_args)
        options: dict[str, Any] = {name: value if equals else True for name, equals, value in pairs}
        if "input_meta" in options:  # Model Optimizer takes any unambiguous start of a name.
            options["input_meta_graph"] = options.pop("input_meta")
        source = next((str(options.pop(key)) for key in _SOURCE_OPTIONS if key in options), "")
        return source.replace("{", "").replace("}", ""), options

    def downloads(self) -> dict[str, dict[str, Any] | None]:
        """Return the downloads as the manifest writes them, by their place in `$dl_dir`. One with no URL is None."""
        found: dict[str, dict[str, Any] | None] = {}
        for item in self.files:
            url = item.source.get("url") if isinstance(item.source, dict) else item.source
            given = item.checksum if isinstance(item.checksum, dict) else {"$type": "sha384", "value": item.checksum}
            sums = {"sha256": item.sha256} if item.sha256 else {str(given.get("$type")): given.get("value")}
            found[item.name] = {"url": url, **sums, "size": item.size} if url else None
        return found

    def archives(self) -> list[str]:
        return [step.file for step in self.postprocessing if step.type == "unpack_archive"]

    def edits(self) -> dict[str, list[dict[str, Any]]]:
        found: dict[str, list[dict[str, Any]]] = {}
        for step in self.postprocessing:
            if step.type == "regex_replace":
                edit = {"pattern": step.pattern, "replacement": step.replacement}
                found.setdefault(step.file, []).append(edit | ({"count": step.count} if step.count else {}))
        return found

    def download(self, name: str) -> dict[str, Any] | None:
        """Return the download for one file of `$dl_dir`, which may come out of an archive."""
        downloads, edits = self.downloads(), {"replace": self.edits().get(name)}
        if name in downloads:
            return (listed := downloads[name]) and listed | edits
        holders = [
            archive
            for archive in self.archives()
            if downloads.get(archive) and name.startswith(posixpath.dirname(archive))
        ]
        holders = [archive for archive in holders if posixpath.basename(archive).partition(".")[0] in name] or holders
        if len(holders) != 1:
            return None
        member = posixpath.relpath(name, posixpath.dirname(holders[0]) or ".")
        return (downloads[holders[0]] or {}) | {"member": member} | edits
