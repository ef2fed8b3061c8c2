"""Parses the many spellings of shapes, cuts, means and layouts into one form each. Raises ValueError."""

import math
import re
from typing import Any

Dimension = int | str
"""A size, -1 for any size, or a range such as "1..8"."""


def split(text: str) -> list[str]:
    """Split at the commas that are outside all brackets."""
    parts, depth = [""], 0
    for character in text:
        depth += (character in "[({") - (character in "])}")
        if depth < 0:
            break
        if character == "," and not depth:
            parts.append("")
        else:
            parts[-1] += character
    if depth:
        raise ValueError(f'the brackets in "{text}" do not match')
    return [part.strip() for part in parts if part.strip()]


def _items(text: str) -> list[str]:
    return [item for item in re.split(r"[\s,]+", text) if item]


def _dimension(value: Any) -> Dimension:
    text = str(value).strip()
    if text in ("?", "-1", "None"):
        return -1
    if re.fullmatch(r"[0-9]{1,18}", text) and int(text):
        return int(text)
    if re.fullmatch(r"[0-9]{0,18}\.\.[0-9]{0,18}", text):
        return text
    raise ValueError(f'"{text}" is not a size. Write a shape as [1,3,224,224], with ? for a dynamic axis')


def _number(value: Any) -> float:
    try:
        if not isinstance(value, bool) and math.isfinite(number := float(value)):
            return number
    except (TypeError, ValueError, OverflowError):
        pass
    raise ValueError(f'"{value}" is not a number. Write the values as [123.7, 116.3, 103.5]')


def _groups(value: Any) -> list[tuple[str | None, list[Any]]]:
    """Read `[1,2]`, `"(1, 2)"`, `"a[1,2],b[3]"`, `[[1,2],[3]]` and `{ a = [1,2] }` as named or unnamed lists."""
    if isinstance(value, dict):
        return [(name, items) for name, group in value.items() for _, items in _groups(group)]
    if isinstance(value, list):
        nested = value and all(isinstance(item, list) or re.search(r"[\[(]", str(item)) for item in value)
        return [group for item in value for group in _groups(item)] if nested else [(None, value)]
    text = str(value).strip()
    if not re.search(r"[\[\]()]", text):
        return [(None, _items(text))]
    groups = []
    for part in split(text):
        if not (match := re.fullmatch(r"([^\[\]()]*)[\[(]([^\[\]()]*)[\])]", part)):
            raise ValueError(f'"{part}" is not a list in brackets, such as [1,2,3] or name[1,2,3]')
        groups.append((match[1].strip() or None, _items(match[2])))
    return groups


def shapes(value: Any) -> list[dict[str, Any]]:
    if not str(value).strip():
        raise ValueError("it is empty. Write a shape as [1,3,224,224]")
    return [{"name": name, "shape": [_dimension(item) for item in items]} for name, items in _groups(value)]


def channel_values(value: Any) -> list[dict[str, Any]]:
    groups = [{"name": name, "values": [_number(item) for item in items]} for name, items in _groups(value)]
    if not all(group["values"] for group in groups):
        raise ValueError("a list of values is empty")
    return groups


def names(value: Any) -> list[str]:
    return [name for item in (value if isinstance(value, list) else [value]) for name in split(str(item))]


_CUT = re.compile(r"(?P<name>[^\[\]{}]*?)(?:\[(?P<shape>[^\[\]]*)\]|\{(?P<type>\w+)\}){0,2}(?:->(?P<value>.+))?")


def cuts(value: Any) -> list[dict[str, Any]]:
    """Parse Model Optimizer's `name[shape]{type}->value`."""
    inputs = []
    for part in names(value):
        if not (match := _CUT.fullmatch(part)):
            raise ValueError(f'"{part}" is not of the form name[1,3,224,224]{{f32}}->value')
        shape = None if match["shape"] is None else [_dimension(item) for item in _items(match["shape"])]
        inputs.append(match.groupdict() | {"name": match["name"].strip() or None, "shape": shape})
    return inputs


def layouts(value: Any) -> list[dict[str, Any]]:
    """Parse `nhwc`, `nhwc->nchw`, `name(nhwc->nchw)` or `name([n,h,w,c])`."""
    parts = [f"{name}({layout})" for name, layout in value.items()] if isinstance(value, dict) else names(value)
    parsed = []
    for part in parts:
        match = re.fullmatch(r"(.*)\((.*)\)", part)
        name, text = (match[1].strip() or None, match[2]) if match else (None, part)
        orders = re.sub(r"[\[\],\s]", "", text).upper().split("->")
        if len(orders) > 2 or not all(re.fullmatch(r"[A-Z?.]+", order) for order in orders):
            raise ValueError(f'"{part}" is not a layout such as nhwc, nhwc->nchw or name(nchw)')
        parsed.append({"name": name, "source": orders[0], "target": orders[1] if len(orders) > 1 else None})
    return parsed


def boolean(value: Any) -> bool:
    if str(value).lower() not in ("true", "false"):
        raise ValueError(f'expected true or false, got "{value}"')
    return str(value).lower() == "true"


def divisor(value: Any) -> float:
    if not (number := _number(value)):
        raise ValueError("inputs are divided by it, so it cannot be 0")
    return number


def count(value: Any) -> int:
    if not re.fullmatch(r"0*[1-9][0-9]{0,8}", str(value).strip()):
        raise ValueError(f'expected a whole number above 0, got "{value}"')
    return int(value)
