"""The convert and compile stages. Where other `mo_params` would get past a failure, it comes with those."""

from irforge.base.errors import NeedsShapes, UnreadableModel
from irforge.formats.ir import conversion as converting
from irforge.rules.context import Context
from irforge.rules.products import Artifact, Ir, Made
from irforge.spec.manifest.model import Deployment, Variant
from irforge.stages import compile as compiling


def convert(ctx: Context, variant: Variant) -> Made[Ir]:
    try:
        return converting.run(ctx, variant)
    except (NeedsShapes, UnreadableModel) as error:
        from irforge.rules.advice.search import advised

        raise advised(ctx, variant, error) from None


def compile(ctx: Context, variant: Deployment, ir: Ir) -> Made[Artifact]:
    try:
        return compiling.run(ctx, variant, ir)
    except (NeedsShapes, UnreadableModel) as error:
        from irforge.rules.advice.search import advised

        raise advised(ctx, variant, error) from None
