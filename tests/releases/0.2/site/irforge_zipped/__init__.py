"""A target whose artifact is the IR in one zip file, for an application that runs it on the CPU."""

from pathlib import Path
from typing import Literal

from irforge.plugin import Artifact, Context, Deployment, Family, Ir, Runner, Script, TargetOptions, plan_tensors

SCRIPT = Script(Path(__file__).with_name("inside.py"))


class Options(TargetOptions):
    method: Literal["deflate", "lzma"] = "deflate"


def compile(ctx: Context, variant: Deployment, ir: Ir) -> Artifact:
    result = SCRIPT.run(ctx, ir.files, {"method": variant.target.options.method})
    files = {".zip": result.file("model.zip", "the zip file")}
    return Artifact(files, plan_tensors(ctx, variant, ir.signature), {"unpacked_bytes": result.data["size"]})


def runner(ctx: Context, variant: Deployment, ir: Ir, artifact: Artifact) -> Runner:
    return Runner(SCRIPT.inference(ctx, {"model.zip": artifact.files[".zip"]}, {}), "device")


FAMILY = Family(Options, compile, runner, suffix=".zip", portable=True)
