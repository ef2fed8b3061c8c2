"""These are the words for a model that cannot be lowered."""

from __future__ import annotations

from ....contracts import Failure


class NoEquivalent(Failure):
    """No rule takes some layers. `layers` has their names, by operation."""

    def __init__(self, layers: dict[str, list[str]]) -> None:
        lines = ["MYRIAD has no equivalent of these operations, in the form that they have here:"]
        for kind, names in layers.items():
            more = f" and {len(names) - 8} more" if len(names) > 8 else ""
            lines.append(f"  {kind}: {', '.join(list(dict.fromkeys(names))[:8])}{more}")
        suspects = [name for names in layers.values() for name in names]
        super().__init__("\n".join(lines), kind="unreadable", suspects=suspects)
        self.layers = layers


class OutputIsInput(Failure):
    def __init__(self, name: str, other_names: list[str]) -> None:
        advice = "Leave that output out with mo_params.output."
        if other_names:
            advice = f'List the inputs in mo_params.input, this one as "{other_names[0]}".'
        super().__init__(f'A blob cannot have an input and an output that are both named "{name}". {advice}')
