"""The metrics. A new one is a module of `converters/metrics/`, and a line in this table."""

from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple

import msgspec

from irforge.spec.manifest.values import Finite, Fraction, Positive, Table


class Kind(NamedTuple):
    higher_is_better: bool
    """Its threshold is then `min`, and otherwise `max`. A `max_drop` is towards the worse side."""
    against: Literal["annotation", "reference", "either"]
    """`either` is an annotation of arrays if there is one, and else the reference's outputs."""
    share: bool
    """It runs from 0 to 1, so that INT8 can be given a default `max_drop`."""
    reads: Literal["classification", "detections", "raw"]
    """What it needs from the adapter. The first and last are also adapters, used if the model names none."""
    options: dict[str, tuple[Any, Any]] = {}
    """The type and default of each."""


_Overlap = Fraction | Literal["coco"]
_Integral = Literal["max", "11point", "101point"]
_Peak = Annotated[float, msgspec.Meta(gt=0, le=1e300)] | None

METRICS = {
    "accuracy": Kind(True, "annotation", True, "classification", {"top_k": (Positive, 1)}),
    "map": Kind(
        True, "annotation", True, "detections", {"overlap_threshold": (_Overlap, 0.5), "integral": (_Integral, "max")}
    ),
    "psnr": Kind(True, "either", False, "raw", {"peak": (_Peak, None)}),
    "agreement": Kind(True, "reference", True, "classification"),
}


class Metric(Table, tag_field="type", kw_only=True):
    """An entry of `validate.metrics`. Each line of the table has a subclass, with its threshold and its options."""

    max_drop: Finite | None = None

    @property
    def type(self) -> str:
        return str(self.__struct_config__.tag)

    @property
    def kind(self) -> Kind:
        return METRICS[self.type]

    @property
    def threshold(self) -> float | None:
        found: float | None = getattr(self, threshold_key(self.kind))
        return found

    @property
    def options(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.kind.options}


def threshold_key(kind: Kind) -> str:
    return "min" if kind.higher_is_better else "max"


def _table(name: str, kind: Kind) -> Any:
    fields = [(threshold_key(kind), Finite | None, None), *((key, *option) for key, option in kind.options.items())]
    return msgspec.defstruct(name.title(), fields, bases=(Metric,), tag=name, kw_only=True)


TABLES = {name: _table(name, kind) for name, kind in METRICS.items()}

if TYPE_CHECKING:
    AnyMetric = Metric
else:
    from typing import Union

    AnyMetric = Union[*TABLES.values()]
