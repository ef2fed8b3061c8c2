"""The words for an execution provider that cannot be had."""

from ...contracts import Failure, Unavailable


def no_provider(wanted: str, present: list[str]) -> Failure:
    if wanted in present:
        return Unavailable(f"{wanted} could not be started; the log says why. Check its driver.")
    return Unavailable(
        f"This ONNX Runtime has no {wanted} (it has {', '.join(present)}). Install a build that has it, and name its "
        "interpreter in [toolchains]."
    )
