"""Entries of `validate.outputs` that do not suit their outputs."""

from irforge.base.errors import TaskError
from irforge.rules.wording import said

_PROBLEMS = {
    "axis": "has no such axis. Correct axis",
    "parts": "its parts do not add up to their axis, by default the last. Correct parts or axis",
    "rows": "its rows do not pair with those of the other outputs that are rows. Give each the axis that counts them",
}


def error(failure: said.OldFailure) -> TaskError | None:
    if not isinstance(failure, said.DeclaredMisfit):
        return None
    message = f'The output "{failure.output}" is {failure.shape}, and {_PROBLEMS[failure.problem]}.'
    return TaskError(message, key="validate.outputs")
