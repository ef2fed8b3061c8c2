"""How a metric's figure is held to another, and to chance. irforge's metrics and Accuracy Checker's share these."""

from typing import NamedTuple

DEFAULT_DROP = 0.01
"""The drop that a figure from 0 to 1 with no limit of its own may have, in INT8 and between candidates."""
_NEAR_CHANCE = 0.1
"""The share of the way from chance to a perfect figure."""
_NEAR_ZERO = 0.05


class Drop(NamedTuple):
    """How much worse than another a figure may be."""

    most: float
    higher_is_better: bool

    def loss(self, before: float, after: float) -> float:
        return before - after if self.higher_is_better else after - before

    def is_passed(self, before: float, after: float) -> bool:
        return self.loss(before, after) > self.most + 1e-12

    def problem(self, name: str, source: float, value: float) -> list[str]:
        change = f"{'dropped' if self.higher_is_better else 'rose'} from the source's {source:.4g} to {value:.4g}"
        return [f"{name} {change}, past its max_drop of {self.most:g}."] if self.is_passed(source, value) else []


def near_chance(name: str, figure: float, chance: float) -> str | None:
    """Say so if a figure from 0 to 1 is little better than that of a model which ignores its input."""
    if figure > (chance + _NEAR_CHANCE * (1 - chance) if chance else _NEAR_ZERO):
        return None
    return f"{name} is {figure:.3g}" + (f" where guessing would give {chance:.3g}" if chance else "")
