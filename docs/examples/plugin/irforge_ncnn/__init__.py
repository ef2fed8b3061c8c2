"""The target NCNN, for phones and small boards. It starts from ONNX, and brings its own toolchain."""

from pathlib import Path
from typing import Literal

from irforge.plugin import (
    Artifact,
    Bench,
    Context,
    Cure,
    Deployment,
    Examiner,
    Family,
    Ir,
    Run,
    Runner,
    Script,
    Subject,
    TargetOptions,
    Verdict,
    plan_tensors,
    static_shapes,
)

SCRIPT = Script(Path(__file__).with_name("inside.py"), "ncnn")


class Options(TargetOptions):
    optlevel: Literal[0, 1, 2] = 2


def compile(ctx: Context, variant: Deployment, ir: Ir) -> Artifact:
    shapes = static_shapes(ctx, variant, ir.signature)
    tensors = plan_tensors(ctx, variant, ir.signature)
    for tensor in tensors["inputs"]:
        tensor["shape"] = shapes[tensor["name"]]
    options = {"tensors": tensors, "fp16": variant.precision == "FP16", "optlevel": variant.target.options.optlevel}
    result = SCRIPT.run(ctx, ir.files, options)
    files = {suffix: result.file(f"model{suffix}", "the ncnn model") for suffix in (".param", ".bin")}
    return Artifact(files, tensors, {"ncnn_blobs": result.data})


class NcnnExaminer(Examiner):
    def explain(self, bench: Bench, subject: Subject, done: Run, verdict: Verdict) -> list[str]:
        """Offer the first change with which the model passes."""
        cures = [Cure(in_fp32=True)] if subject.variant.precision == "FP16" else []
        cures += [Cure(options={"optlevel": 0})] if subject.variant.target.options.optlevel else []
        return next(([cure.advice(bench, subject)] for cure in cures if cure.passes(bench, subject)), [])


def runner(ctx: Context, variant: Deployment, ir: Ir, artifact: Artifact) -> Runner:
    files = {f"model{suffix}": file for suffix, file in artifact.files.items()}
    action = SCRIPT.inference(ctx, files, {"blobs": artifact.facts["ncnn_blobs"]})
    return Runner(action, "device", examiner=NcnnExaminer())


FAMILY = Family(
    Options, compile, runner, suffix=".param", portable=True, starts_from="ONNX", also_writes=lambda options: (".bin",)
)
