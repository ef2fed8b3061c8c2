"""Works out which mean, scale, channel reversal and layout change the options mean for each input.

It follows Model Optimizer's rules without using its code, so that validation checks what MO really built.
"""

from __future__ import annotations

from typing import NamedTuple, TypeVar

from ..contracts import BuiltIn, ChannelValues, Cut, Failure, LayoutChange, Origin, Params
from .api import Model, Output, shape_of

_CHANNELS = (1, 3, 4)
Group = TypeVar("Group", Cut, ChannelValues, LayoutChange)


class Detail(Origin):
    layout: str | None


class Details(NamedTuple):
    inputs: list[Detail]
    outputs: list[Detail]


def names_of(port: Output) -> set[str]:
    names = set(port.get_names()) | {port.get_node().get_friendly_name()}
    return names | {name[:-2] for name in names if name.endswith(":0")}


def guess_layout(shape: list[int], framework: str) -> str | None:
    if len(shape) == 3 and min(shape) > 0 and sorted(shape)[1] > 4:
        return "CHW" if shape[0] == 3 else "HWC" if shape[2] == 3 else None
    if len(shape) != 4:
        return {2: "NC"}.get(len(shape))
    first, last = shape[1] in _CHANNELS, shape[3] in _CHANNELS
    if shape[2] == shape[3] == 1:  # It is a vector, and no picture.
        last = first
    elif 3 in (shape[1], shape[3]) and shape[1] != shape[3]:
        first, last = shape[1] == 3, shape[3] == 3
    return "NHWC" if (last if first != last else framework in ("tf", "tflite")) else "NCHW"


def assign(groups: list[Group], ports: list[Output], option: str, *, strict: bool = True) -> list[Group | None]:
    """Return the group for each port: by name, or in order where the groups have no names."""
    if any(group["name"] is None for group in groups):
        if strict and len(groups) != len(ports):
            raise Failure(
                f"{option} has {len(groups)} lists, but the inputs are: "
                f"{', '.join(port.get_any_name() for port in ports)}. Name them, as in input[1,2,3].",
                f"mo_params.{option}",
            )
        return [groups[index] if index < len(groups) else None for index in range(len(ports))]
    known = set().union(*map(names_of, ports))
    if strict and (unknown := [group["name"] for group in groups if group["name"] not in known]):
        raise Failure(
            f'{option} names "{unknown[0]}", but the inputs are: {", ".join(port.get_any_name() for port in ports)}.',
            f"mo_params.{option}",
        )
    return [next((group for group in groups if group["name"] in names_of(port)), None) for port in ports]


def _values(group: ChannelValues | None, option: str, port: Output, layout: str | None) -> list[float] | None:
    if group is None:
        return None
    shape, count = shape_of(port) or [], len(group["values"])
    channels = shape[layout.index("C")] if layout and "C" in layout else 1
    if count > 1 and channels not in (count, -1):
        raise Failure(
            f"{option} has {count} values, but {port.get_any_name()} has {channels} channel{'s' * (channels != 1)} "
            f"(its shape is {shape}). Give one value for each channel.",
            f"mo_params.{option}",
        )
    return list(group["values"])


def _axes(layout: LayoutChange | None) -> list[int] | None:
    """Return the transposition that takes the IR's tensor back to the source's order."""
    if not layout or not layout["target"] or layout["target"] == layout["source"]:
        return None
    if sorted(layout["source"]) != sorted(layout["target"]) or not layout["source"].isalpha():
        raise Failure(f"{layout['source']} and {layout['target']} do not name the same axes.", "mo_params.layout")
    return [layout["target"].index(axis) for axis in layout["source"]]


def describe(model: Model, params: Params, framework: str) -> Details:
    """Describe each input and output, in order, of a model to which nothing has been applied yet."""
    inputs = list(model.inputs)
    layouts = assign(params.get("layout", []), inputs, "layout", strict=False)
    means = assign(params.get("mean_values", []), inputs, "mean_values")
    scales = assign(params.get("scale_values", []), inputs, "scale_values")
    described: list[Detail] = []
    for port, change, mean, scale in zip(inputs, layouts, means, scales):
        shape = shape_of(port) or []
        declared = str(port.get_node().get_layout()).strip("[]").replace(",", "")
        stated = change["source"] if change else declared
        usable = len(stated) == len(shape) and stated.replace("?", "").isalpha()
        layout = stated if usable else guess_layout(shape, framework)
        channels = shape[layout.index("C")] if layout and "C" in layout and len(shape) > 2 else None
        steps: BuiltIn = {
            "reverse_channels": bool(params.get("reverse_input_channels")) and channels in (3, -1),
            "mean": _values(mean, "mean_values", port, layout),
            "scale": [params["scale"]] if "scale" in params else _values(scale, "scale_values", port, layout),
        }
        described.append(
            {
                "layout": (change["target"] if change else None) or layout,
                "source_layout": layout,
                "source_axes": _axes(change),
                "preprocessing": steps if any(steps.values()) else None,
            }
        )
    if params.get("reverse_input_channels") and not any(
        d["preprocessing"] and d["preprocessing"]["reverse_channels"] for d in described
    ):
        listed = ", ".join(f"{port.get_any_name()} {shape_of(port)}" for port in inputs)
        raise Failure(
            f"reverse_input_channels needs an input with 3 channels, and this model has {listed}. Remove it.",
            "mo_params.reverse_input_channels",
        )
    named = [layout for layout in params.get("layout", []) if layout["name"]]
    outputs: list[Detail] = [
        {"layout": (change["target"] or change["source"]) if change else None, "source_axes": _axes(change)}
        for change in assign(named, list(model.outputs), "layout", strict=False)
    ]
    return Details(described, outputs)
