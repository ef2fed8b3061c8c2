"""Trims the store and the toolchains, least recently used first. It is safe while builds run.

With no limit given, it removes what has not been used for 30 days.
"""

import argparse
import re
from collections.abc import Callable

from irforge.base.arguments import Parser
from irforge.engine.store.local import Store
from irforge.engine.store.trim import Limits, Trimmed, trim_store, trim_toolchains
from irforge.rules.catalogue import CATALOGUE
from irforge.run.ownership import check_cache
from irforge.run.places import Places
from irforge.spec.manifest.load import Manifest
from irforge.spec.settings import Settings

_DEFAULT_AGE = 30 * 86400


def _amount(units: dict[str, int], example: str) -> Callable[[str], int]:
    def parse(text: str) -> int:
        match = re.fullmatch(r"(\d{1,15}(?:\.\d+)?) ?([a-z]*)", text.lower())
        if not match or match[2] not in units:
            raise argparse.ArgumentTypeError(f'"{text}" is not an amount such as {example}')
        return int(float(match[1]) * units[match[2]])

    return parse


_BYTES = {"": 1, "b": 1} | {
    prefix + suffix: (1024 if "i" in suffix else 1000) ** power
    for power, prefix in enumerate("kmgt", 1)
    for suffix in ("", "b", "ib")
}
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "": 86400, "w": 7 * 86400}


def _say(what: str, unit: str, trimmed: Trimmed, dry: bool) -> None:
    verb = "would remove" if dry else "removed"
    print(f"{what}: {verb} {trimmed.items} {unit} ({trimmed.freed / 1e6:.1f} MB); {trimmed.kept / 1e6:.1f} MB remain")


def main(arguments: list[str], settings: Settings) -> int:
    parser, size = Parser("gc", __doc__), _amount(_BYTES, "500MB or 2GB")
    parser.add_argument("--max-size", type=size, help="of the store, such as 2GB")
    parser.add_argument("--max-toolchains-size", type=size, help="of the toolchains together")
    parser.add_argument("--max-age", type=_amount(_SECONDS, "12h or 30d"), help="since the last use, for both")
    parser.add_argument("--dry-run", action="store_true", help="only say what would go")
    options = parser.parse_args(arguments)
    unlimited = options.max_size is None and options.max_toolchains_size is None and options.max_age is None
    age, dry = _DEFAULT_AGE if unlimited else options.max_age, options.dry_run
    if settings.manifest.exists():
        check_cache(places := Places(Manifest(settings.manifest, CATALOGUE), settings))
        store = Store(places.store)
        _say("store", "results", trim_store(store, Limits(options.max_size, age), dry=dry), dry)
    if age is not None or options.max_toolchains_size is not None:
        _say("toolchains", "toolchains", trim_toolchains(Limits(options.max_toolchains_size, age), dry=dry), dry)
    return 0
