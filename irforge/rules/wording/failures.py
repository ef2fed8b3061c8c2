"""Turns a worker's failure into the error that the user sees."""

import re
from collections.abc import Mapping

from irforge.base.contracts import OldFailure, uncoloured
from irforge.base.errors import InternalError, TaskError
from irforge.rules.wording import blobs, cameras, devices

_TOPICS = (blobs.error, cameras.error, devices.error)


def _with_labels(message: str, labels: Mapping[str, str]) -> str:
    for name in sorted((name for name in labels if f"in/{name}" in message), key=len, reverse=True):
        copy = rf"(/[^\n'\"]*?/tmp/\w+/\w+/)?\bin/{re.escape(name)}"
        message = re.sub(copy, labels[name].replace("\\", "/"), message)
    return message


def error(failure: OldFailure, labels: Mapping[str, str], log: str | None = None) -> TaskError | InternalError:
    """`labels` has the user's name for each of the action's inputs, to stand for the copy that the worker saw."""
    words = {name: uncoloured(value) for name, value in vars(failure).items() if isinstance(value, str)}
    vars(failure).update(words)
    for topic in _TOPICS:
        if found := topic(failure):
            found.args, found.log = (_with_labels(str(found), labels),), log
            return found
    return InternalError(f"no words for {failure.told()}", log)
