"""Turns what Accuracy Checker raises and warns of into failures and notes."""

from __future__ import annotations

import contextlib
import re
import warnings
from collections.abc import Iterator
from typing import Any

from ...contracts import Failure, Told, suggest
from . import library
from .failures import CheckerRefused, CheckerWarned, ComponentNeeds, DataIsNoText
from .files import ROOT, Watch

_MOST_WARNINGS = 5
_ABSENT = re.compile(r"does not exist|No such file|not found", re.IGNORECASE)


def _needs(package: Any, provider: str) -> None:
    raise ComponentNeeds(provider, package.package)


library.utils.UnsupportedPackage.raise_error = _needs


class Doing:
    """Says what was going on, should it fail. Accuracy Checker raises anything at all for input that does not suit."""

    def __init__(self, watch: Watch | None = None) -> None:
        self._watch = watch
        self.sample: str | None = None

    @contextlib.contextmanager
    def __call__(self, what: str) -> Iterator[None]:
        if self._watch:
            self._watch.reading = None
        try:
            yield
        except (Failure, MemoryError):
            raise
        except library.dependency.UnregisteredProviderException as error:
            kinds = library.dependency.ClassProvider.__subclasses__()
            known = [name for kind in kinds if kind.__provider_type__ == error.root_provider for name in kind.providers]
            raise Failure(
                f'Accuracy Checker has no {error.root_provider.replace("_", " ")} "{error.provider}". '
                f"{suggest(str(error.provider), sorted(known))}"
            ) from error
        except Exception as error:
            for link in (error, error.__cause__):
                if isinstance(link, ModuleNotFoundError):
                    raise ComponentNeeds(what, str(link.name)) from error
            about_files = isinstance(error, (FileNotFoundError, library.config.ConfigError))
            missing = self._watch.missing if self._watch and about_files and _ABSENT.search(str(error)) else None
            if missing and missing.rpartition("/")[2] in str(error):
                raise Failure(
                    f"in/data/{missing} does not exist. Put the data set there, or set source to the folder that "
                    "holds it.",
                    "validate.accuracy_checker.source",
                ) from error
            reading = self._watch and self._watch.reading
            if reading and isinstance(error, UnicodeDecodeError):
                raise DataIsNoText(reading) from error
            what += f" (it last read {ROOT}/{reading})" if reading and not self.sample else ""
            plain = isinstance(error, library.config.ConfigError)
            raise CheckerRefused(
                what, str(error) if plain else f"{type(error).__name__}: {error}", self.sample
            ) from error


@contextlib.contextmanager
def warnings_into(notes: list[Told]) -> Iterator[None]:
    """Keep the warnings that Accuracy Checker addresses to its user, such as of an option that it ignores."""
    texts: dict[str, None] = {}

    def keep(message: Any, category: type[Warning], filename: str, *rest: Any) -> None:
        if category is UserWarning and "accuracy_checker" in filename and len(texts) < _MOST_WARNINGS:
            texts[" ".join(str(message).split())[:300]] = None

    with warnings.catch_warnings():
        warnings.showwarning = keep  # type: ignore[assignment]
        yield
    notes += [CheckerWarned(text).told() for text in texts]
