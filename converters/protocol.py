"""How an action reports back: `result.json` holds its data or its failure."""

from __future__ import annotations

import importlib
import json
import re
import traceback
from typing import Any

Json = dict[str, Any]


class Failure(Exception):
    """A failure with a message written for the user. `key` is the manifest key to blame."""

    kind = "failed"

    def __init__(self, message: str, key: str | None = None) -> None:
        super().__init__(message)
        self.key = key


class Unreadable(Failure):
    """This tool cannot read the model; another may."""

    kind = "unreadable"


class Unavailable(Failure):
    """A device or SDK is missing."""

    kind = "unavailable"


_NOISE = re.compile(
    r"^(?:Errors during|Graph execution error|Detected at node|Original stack trace|Model wasn't fully).*"
    r"|^Exception from .*|Check '.*?' failed at \S+"
    r"|^FrontEnd API failed with \w+:|^-+$|^-{5,} .*|^Summary:|^\S+\.[ch]pp:\d+:?"
    r"|For more information please refer to .*|Exception occurred during running replacer .*?'>\)\"?:",
    re.MULTILINE,
)


def gist(error: BaseException | str, lines: int = 6) -> str:
    """The few lines of a tool's error that say something about the model."""
    kept = [line.strip()[:400] for line in _NOISE.sub("", str(error)).splitlines() if line.strip(" :")]
    return "\n".join(list(dict.fromkeys(kept))[:lines]) or type(error).__name__


def perform(kind: str, options: Json) -> None:
    result: Json
    try:
        result = {"data": importlib.import_module(f"{__package__}.{kind}").run(options)}
    except Exception as error:
        traceback.print_exc()
        if isinstance(error, ModuleNotFoundError):
            error = Unavailable(f"The toolchain's interpreter lacks the package {error.name}. Install it there.")
        failure = error if isinstance(error, Failure) else Failure(gist(error))
        result = {"error": {"kind": failure.kind, "message": str(failure), "key": failure.key}}
    with open("result.json", "w", encoding="utf-8") as file:
        json.dump(result, file, allow_nan=False)
