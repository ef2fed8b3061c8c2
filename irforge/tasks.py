"""irforge's tasks for a dodo.py: `from irforge.tasks import *`. Importing this module reads the manifest."""

import gc
import sys
from typing import Any

# Loading makes many objects and no garbage, so the collector's default pace only costs time.
gc.set_threshold(max(gc.get_threshold()[0], 100_000))

from doit import get_var
from doit.exceptions import InvalidDodoFile

from irforge.base.errors import ConfigError
from irforge.run.doit import loader
from irforge.spec.settings import check_names
from irforge.ui.reports.display import Display

_declared: list[str] = []


def variable(name: str, default: str | None = None) -> str | None:
    """Declare a command-line variable of the dodo.py's own, and return its value."""
    _declared.append(name)
    value: str | None = get_var(name)
    return default if value is None else value


def _check_variables() -> None:
    try:
        check_names(loader.given_variables(), _declared)
    except ConfigError as error:
        raise InvalidDodoFile(str(error)) from None


try:
    _build = loader.build_from_command_line()
except ConfigError as _error:
    raise InvalidDodoFile(str(_error)) from None

_names = loader.namespace(_build, Display(_build, sys.stdout), _build.threads, _check_variables)
DOIT_CONFIG: dict[str, Any] = _names.pop("DOIT_CONFIG")
globals().update(_names)  # task_convert, task_compile and so on, one for each stage, and task_release.

__all__ = ["DOIT_CONFIG", "variable"]
__all__ += list(_names)
