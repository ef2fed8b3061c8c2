"""What workers remark on without failing."""

from irforge.rules.wording import said


def note(told: said.Told | str) -> str:
    """A plug-in words its own."""
    if isinstance(told, str):
        return told
    if "." in told["kind"]:
        return str(said.Note.heard(told))
    heard = said.OldNote.heard(told)
    match heard:
        case said.RanInTurn():
            return "Each step needs the state of the one before, so the model ran synchronously."
        case said.RanAtOnce(requests):
            return f"Ran asynchronously with {requests} requests."
        case said.RanOn(devices):
            return f"Ran on {', '.join(devices)}."
        case said.FloatKernels():
            return (
                "This processor has no VNNI, and its 8-bit kernels would overflow on these weights, so the model "
                "computes in FP32. LP_TRANSFORMS_MODE in device_config overrides that."
            )
    raise LookupError(f"no words for {told}")
