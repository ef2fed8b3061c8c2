"""What the tables of models.toml are made of."""

from typing import Annotated

from msgspec import Meta, Struct

Positive = Annotated[int, Meta(gt=0)]
Seconds = Annotated[float, Meta(gt=0, le=10**7)]
NonNegative = Annotated[float, Meta(ge=0, le=1e300)]
Finite = Annotated[float, Meta(ge=-1e300, le=1e300)]
Fraction = Annotated[float, Meta(ge=0, le=1)]


class Table(Struct, forbid_unknown_fields=True, omit_defaults=True, kw_only=True):
    pass
