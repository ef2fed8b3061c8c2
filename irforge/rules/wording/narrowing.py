"""Data that an input's integer type cannot hold, and the lines that cure it."""

from irforge.base.errors import TaskError
from irforge.rules.wording import said

_USUAL = ((0, 1), (-1, 1))
_WHO = {"model": "the model takes", "inputs": "inputs rounds it to", "artifact": "the artifact takes"}


def numbers(values: float | list[float]) -> str:
    return f"[{', '.join(f'{value:.6g}' for value in (values if isinstance(values, list) else [values]))}]"


def built_in(mean: float | list[float], scale: float | list[float]) -> str:
    return f"mo_params = {{ mean_values = {numbers(mean)}, scale_values = {numbers(scale)} }}"


def _for_bytes(failure: said.CannotHold) -> str:
    rescaling = [step for step in failure.steps if step["type"] in ("normalization", "linear")]
    if failure.built_in:
        more = f" Take {rescaling[0]['type']} out of validate.preprocessing." if rescaling else ""
        return f"The IR has a mean or a scale built in, so it takes pixels as they are, from 0 to 255.{more}"
    if len(rescaling) == 1 and (step := rescaling[0]) is failure.steps[-1] and step.get("a", 1):
        factor = step.get("a", 1)
        line = built_in(step.get("mean", -step.get("b", 0) / factor + 0.0), step.get("std", 1 / factor))
        moved = f"take {step['type']} out of validate.preprocessing, and add\n{line}"
        return f"Build the mean and scale into the model: {moved}"
    low, high = failure.lowest, failure.highest
    low, high = next((pair for pair in _USUAL if pair[0] <= low and high <= pair[1]), (low, high))
    scale = 255 / ((high - low) or 1)
    mean = 0.0 - low * scale
    return (
        "Build the mean and scale into the model, and give the data as it would be stored in bytes. That is\n"
        f'{built_in(mean, scale)}\nwith {{ type = "linear", a = {scale:.6g}, b = {mean:.6g} }} as the last step of '
        "validate.preprocessing."
    )


def error(failure: said.OldFailure) -> TaskError | None:
    if not isinstance(failure, said.CannotHold):
        return None
    low, high, kind = failure.lowest, failure.highest, failure.type
    damage = "would clip it" if failure.clipped else "would round it to a few whole numbers"
    problem = f"The data for {failure.tensor} runs from {low:.4g} to {high:.4g}, but {_WHO[failure.chosen_by]} {kind}"
    if kind == "I8" and low >= 0 and 127 < high <= 255:
        cure = 'If it takes pixels less 128, end validate.preprocessing with { type = "linear", b = -128 }.'
    elif failure.chosen_by == "model":
        cure = 'Give the whole numbers that the model takes, or scale the data with a step such as { type = "linear" }.'
    elif failure.chosen_by == "inputs":
        cure = "Remove its precision from inputs, or give data in that type's range."
    elif kind == "U8":
        cure = _for_bytes(failure)
    else:
        cure = "Remove input_precision from the target, or give data in that type's range."
    return TaskError(f"{problem}, which {damage}. {cure}", key="validate.data")
