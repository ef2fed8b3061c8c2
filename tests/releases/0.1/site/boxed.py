"""A target with a compiler and a runtime of its own, ported from the `job` interface as CHANGELOG.md says."""

from pathlib import Path

from irforge.plugin import Artifact, Family, Runner, Script, TensorOptions, plan_tensors

SCRIPT = Script(Path(__file__).with_name("inside.py"))


class Options(TensorOptions):
    label: str = ""


def compile(ctx, variant, ir):
    result = SCRIPT.run(ctx, {"part": ir.files["model.xml"]}, {"label": variant.target.options.label})
    return Artifact({".box": result.file("packed", "the box")}, plan_tensors(ctx, variant, ir.signature), {})


def runner(ctx, variant, ir, artifact):
    return Runner(SCRIPT.inference(ctx, ir.files, {}), "proxy")


FAMILY = Family(Options, compile, runner, suffix=".box", portable=True)
