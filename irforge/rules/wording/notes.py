"""What workers remark on without failing."""

from irforge.base.contracts import uncoloured
from irforge.rules.wording import said, samples


def note(told: said.Told | str) -> str:
    """A plug-in words its own."""
    if isinstance(told, str):
        return told
    if "." in told["kind"]:
        return str(said.Note.heard(told))
    heard = said.OldNote.heard(told)
    if words := samples.note(heard):
        return words
    match heard:
        case said.Quantised(inferences):
            return f"Quantised with NNCF on {inferences} inferences."
        case said.KeptAccuracy(metric, drop, worst, limit):
            if worst <= limit:
                return f"On those, {metric} is within quantize.max_drop with no layer taken back to floating point."
            result = "within" if drop <= limit + 1e-12 else "still past"
            return (
                f"On those, {metric} was worse by up to {worst:.3g}. With some layers back in floating point that is "
                f"{max(drop, 0):.3g}, {result} quantize.max_drop."
            )
        case said.SeededAt(tensor, shape):
            return f"{tensor} has dynamic axes, and was validated at {shape}."
        case said.CheckerWarned(text):
            return f"Accuracy Checker warns: {uncoloured(text)}"
        case said.OtherNormalisation(mean, scale):
            return (
                "The source was fed as its own processor feeds it, and mo_params builds in something else. The "
                f"processor has mean_values = {mean} and scale_values = {scale}."
            )
        # These two end a sentence about an output.
        case said.OtherShape(shape, expected, sample):
            return f"has the shape {shape} where the reference has {expected}, on {sample}"
        case said.NotFinite(value, wanted, sample):
            return f"is {value} on {sample}{f', where the reference has {wanted}' if wanted else ''}"
    raise LookupError(f"no words for {told}")
