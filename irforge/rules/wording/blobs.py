"""Lowering and compiling for MYRIAD, and blobs that cannot be read, held or emulated."""

from irforge.base.errors import TaskError, UnreadableModel, did_you_mean
from irforge.rules.wording import said, vendors


def _no_equivalent(layers: dict[str, list[str]]) -> TaskError:
    lines = ["MYRIAD has no equivalent of these operations, in the form that they have here:"]
    for kind, names in layers.items():
        more = f" and {len(names) - 8} more" if len(names) > 8 else ""
        lines.append(f"  {kind}: {', '.join(list(dict.fromkeys(names))[:8])}{more}")
    return UnreadableModel("\n".join(lines)).of(name for names in layers.values() for name in names)


def error(failure: said.OldFailure) -> TaskError | None:
    match failure:
        case said.ShapesRefused(text, shapes):
            message = f"The model's layers do not fit the shapes {shapes}. Give it the ones that it was made for."
            return TaskError(f"{message} OpenVINO said:\n{vendors.gist(text, 2)}", key="mo_params")
        case said.NoEquivalent(layers):
            return _no_equivalent(layers)
        case said.InterpolatingPooling(layer):
            return UnreadableModel(f"MYRIAD would average in the PSROIPooling {layer}, which interpolates.").of([layer])
        case said.OutputIsInput(name, others):
            advice = "Leave that output out with mo_params.output."
            if others:
                advice = f'List the inputs in mo_params.input, this one as "{others[0]}".'
            return TaskError(f'A blob cannot have an input and an output that are both named "{name}". {advice}')
        case said.NoLayerWithWeights(name, near):
            message = f'The model has no layer "{name}" with weights.{did_you_mean(name, near)}'
            return TaskError(f"{message} A failure from rounding names the layers.", key="precise")
        case said.NoLayerToRescale(name, near):
            message = f'The model has no layer "{name}" to rescale.{did_you_mean(name, near)}'
            return TaskError(f"{message} An overflow names the layers.", key="rescale")
    return None
