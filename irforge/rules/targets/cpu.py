"""The CPU. Its blob holds for one OpenVINO version and one instruction set."""

from irforge.rules.context import Context
from irforge.rules.products import Artifact, Ir, Runner
from irforge.rules.targets import runtime
from irforge.rules.targets.base import EVERY_PRECISION, Family
from irforge.spec.manifest.model import Deployment
from irforge.spec.manifest.schema import TensorOptions


class Options(TensorOptions):
    enable_profiling: bool = False


def _with_advice(artifact: Artifact) -> Artifact:
    how = (
        'Pass options["CPU"] to import_model. The blob does not keep them: without them, a processor with AMX '
        "computes in bf16, which is not what was validated."
    )
    return artifact._replace(facts=artifact.facts | {"loading": how})


def compile(ctx: Context, variant: Deployment, ir: Ir) -> Artifact:
    return _with_advice(runtime.compile_blob(ctx, variant, ir, runtime.settings(variant)))


def adopt(ctx: Context, variant: Deployment, ir: Ir) -> Artifact:
    return _with_advice(runtime.adopt_blob(ctx, variant, ir, runtime.settings(variant)))


def runner(ctx: Context, variant: Deployment, ir: Ir, artifact: Artifact) -> Runner:
    return runtime.runner(ctx, variant, ir, artifact, runtime.settings(variant))


FAMILY = Family(Options, compile, runner, precisions=EVERY_PRECISION, adopt=adopt)
