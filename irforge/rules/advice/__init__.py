"""Finds `mo_params` that get a model past a failure, by building it with them."""

import contextlib
from collections.abc import Iterator

from irforge.base.errors import NeedsShapes, UnreadableModel
from irforge.rules.context import Context
from irforge.spec.manifest.model import Variant


@contextlib.contextmanager
def on_failure(ctx: Context, variant: Variant) -> Iterator[None]:
    """Add the options that get past it to a failure that other shapes or a cut might cure."""
    try:
        yield
    except (NeedsShapes, UnreadableModel) as error:
        from irforge.rules.advice.search import advised

        raise advised(ctx, variant, error) from None
