"""Finds a model's source, and checks that a tool may be given it."""

from irforge.formats import file_operations
from irforge.rules import limits
from irforge.rules.context import Context
from irforge.rules.formats import FORMATS
from irforge.rules.products import Source
from irforge.spec.manifest.model import Model


def source_of(ctx: Context, model: Model) -> Source:
    limits.check_options(ctx, model)
    source = FORMATS[model.format].gather(ctx, model)
    file_operations.check(ctx, source, next(iter(model.sources)))
    return source
