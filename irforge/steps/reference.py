"""Runs what an artifact is compared with."""

from irforge.engine.action import Action, File, Result
from irforge.errors import TaskError
from irforge.steps import samples
from irforge.steps.convert import staged_params
from irforge.steps.job import Job
from irforge.steps.products import Ir, Json
from irforge.targets import runtime


def source_action(job: Job, ir: Ir, files: dict[str, File], extra: Json) -> Action:
    assert ir.source.reference
    kind, toolchain, warm = ir.source.reference
    params, option_files = staged_params(job)
    counts = {name: file for name, file in option_files.items() if "counts" in name}
    options = {"form": ir.source.form, "params": params, "signature": ir.signature} | extra
    return Action(kind, toolchain, ir.source.files | counts | files, options, warm=warm)


def outputs(job: Job, ir: Ir, data: Result, streams: dict[str, File]) -> tuple[dict[str, File], str]:
    """The stream of expected outputs, if there are any, and what to call their origin."""
    if job.model.validate.expected:
        return samples.stream(data, "expected", "the expected outputs"), "the expected outputs"
    if ir.source.reference:
        against = f"the {ir.source.form['framework']} source"
        try:
            result = job.run(source_action(job, ir, streams, {}))
        except TaskError as error:
            advice = "To validate without running the source, give validate.data and validate.expected."
            raise TaskError(f"The source model does not run: {error}\n{advice}", log=error.log) from None
    elif ir.files:
        against = "the IR on the CPU"
        result = job.run(
            Action(
                "references.ir",
                "openvino",
                ir.plain | streams | runtime.cpu_extension(job),
                {"signature": ir.signature},
            )
        )
    else:
        return {}, "the annotation"
    return samples.stream(result, "expected", "the source's outputs"), against
