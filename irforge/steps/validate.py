"""The validate step: the same data through the source and the artifact. Measurements are cached, verdicts are not."""

import csv
import io
from collections.abc import Callable
from pathlib import Path

import msgspec

from irforge import adapters, targets
from irforge.engine.action import Action, File, Result
from irforge.errors import Skipped, TaskError, Unavailable
from irforge.manifest.schema import BgrToRgb
from irforge.steps import blame, inputs, overflow, reference, samples
from irforge.steps.job import Job
from irforge.steps.products import Artifact, Ir, Json, Runner
from irforge.steps.verdict import Verdict, judge

_SLOWEST_LAYERS = 20

Measure = Callable[[Action], Result]


def _asked_for(job: Job) -> str | None:
    """The stronger of what the model and the target ask for."""
    asked = (job.model.validate.evidence, job.target.options.evidence)
    return next((level for level in ("device", "emulated") if level in asked), None)


def _check_evidence(job: Job, runner: Runner, why: str = "") -> None:
    asked, kind = _asked_for(job), job.target.device.kind
    if asked == "device" and runner.where != "device" and not why:
        raise Unavailable(
            f'evidence = "device" needs a {kind} device, and none is attached. Attach one, or drop the key.'
        )
    if asked and runner.where == "cpu":
        why = why or f"{kind} has no emulator, and no device is attached. Attach one, or drop the key."
        raise TaskError(f'evidence = "{asked}" needs the artifact itself to run. {why}')


def run(job: Job) -> None:
    ir, artifact, runner = prepare(job)
    validate, kind = job.model.validate, job.target.device.kind
    _check_evidence(job, runner)
    if not (ir.files or validate.expected or validate.metrics):
        advice = "Give validate.data with expected, or with metrics."
        if _asked_for(job) == "emulated":
            raise TaskError(f'evidence = "emulated" needs something to check the blob against. {advice}')
        raise Skipped(f"A blob has no source to compare with. {advice}")

    reshape = job.model.table.allow_reshape_input
    if reshape and not runner.reshaping:
        job.note(f"allow_reshape_input does not apply: a {kind} artifact has fixed shapes.")
    reshape &= bool(runner.reshaping)
    data = samples.prepare(job, ir.signature, artifact.tensors, count=artifact.calibrated_on, reshape=reshape)
    if data.data["reshaped"] and runner.reshaping:
        runner = runner._replace(action=runner.reshaping, evidence="proxy", ran_on=None)
        job.note("The data has other shapes than the blob, so the reshaped IR ran in its place.")
        _check_evidence(job, runner, "Resize the data to its shape.")
    streams = samples.stream(data, "inputs", "the validation data")
    expected, against = reference.outputs(job, ir, data, streams)
    files, scoring = scoring_of(job, data)
    files |= streams | expected | samples.stream(data, "truth", "the annotation")

    def trial(variant: Job, other: Artifact) -> tuple[list[Json], bool]:
        from irforge.targets import myriad

        found = variant.run(complete(myriad.emulation(variant, other), ir, other, files, scoring)).data
        return found["overflows"], not judge(job, found, "emulated").problems

    runner, result = measured(job, runner, lambda action: job.run(complete(action, ir, artifact, files, scoring)))
    verdict = judge(job, result.data, runner.arithmetic)
    ranges = result.data
    if runner.ranges:
        ranges = job.run(complete(runner.ranges, ir, artifact, streams, {"ranges_only": True})).data
    if "overflows" in ranges:
        overflows = overflow.emulated(job, ir, artifact, ranges["overflows"], trial)
    else:
        overflows = overflow.scanned(job, ir, runner.half_model, streams) if runner.half_model else []
    problems = overflows + verdict.problems
    if verdict.worst_step is not None and expected and not overflows:
        if "overflows" in result.data:
            problems += blame.in_the_blob(job, ir, artifact, streams | expected, verdict, against)
        else:
            problems += blame.in_the_ir(job, ir, streams, verdict)
    _report(job, runner, result, verdict, {"against": against, "ranges": ranges.get("ranges"), "share": verdict.share})
    if problems:
        raise TaskError("\n".join(problems))
    if not ir.source.reference and not validate.expected and ir.files:
        job.note("There is no source model, so the artifact was compared with its own IR on the CPU.")


def _report(job: Job, runner: Runner, result: Result, verdict: Verdict, more: Json) -> None:
    validate, detail = job.model.validate, result.file("detail.json", "the measurement")
    job.facts["the thresholds"] = str(msgspec.to_builtins([validate.tolerance, validate.metrics]))
    job.report = {"evidence": runner.evidence, "ran_on": runner.where}
    job.report |= {"metrics": verdict.metrics, "source_metrics": verdict.source_metrics}
    job.report["detail"] = {"file": detail.digest, "allowed": verdict.allowed} | {k: v for k, v in more.items() if v}
    if not job.build.dry and not job.build.store.path(detail.digest).exists():
        job.build.engine.readable(detail)  # Brings it from the shared store, for the HTML report.
    if profile := result.data.get("profile"):
        _save_profile(job, profile)


def _save_profile(job: Job, profile: list[Json]) -> None:
    table = io.StringIO()
    writer = csv.DictWriter(table, list(profile[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows(profile)
    path = job.build.places.reports / "profiles" / job.model.name / job.precision / f"{job.target.folder}.csv"
    job.outputs[path] = table.getvalue().encode()
    job.report["detail"]["profile"] = sorted(profile, key=lambda row: -row["microseconds"])[:_SLOWEST_LAYERS]
    job.note(f"The time and kernel of each layer are in {job.label(path)}.")


def prepare(job: Job) -> tuple[Ir, Artifact, Runner]:
    ir: Ir = job.earlier("convert").product
    artifact: Artifact = job.earlier("compile").product
    if not ir.signature:
        ir = ir._replace(signature=inputs.with_manifest(job, inputs.signature_of(artifact.tensors)))
    return ir, artifact, targets.family(job.target.device.kind).runner(job, ir, artifact)


def complete(action: Action, ir: Ir, artifact: Artifact, files: dict[str, File], scoring: Json) -> Action:
    """A target's measuring action, with the data to run and what to make of the outputs."""
    options = action.options | {"signature": ir.signature, "tensors": artifact.tensors} | scoring
    return msgspec.structs.replace(action, inputs=action.inputs | files, options=options)


def measured(job: Job, runner: Runner, measure: Measure) -> tuple[Runner, Result]:
    """Runs the artifact, or its proxy if the emulator cannot. What a blob that ran has given is final."""
    if runner.second_opinion:
        return runner, _by_proxy(job, runner, measure)
    result = measure(runner.action)
    if not (missing := result.data.get("not_covered")):
        return runner, result
    why = f"The emulator does not cover {missing}"
    if _asked_for(job):
        raise TaskError(
            f'evidence = "{_asked_for(job)}" needs the blob to run. {why}. Attach a stick, or drop the key.'
        )
    if not runner.fallback:
        raise Skipped(f"{why}, no stick is attached, and a blob without its IR has no proxy.")
    job.note(f"{why}, so the blob did not run: its lowered IR ran on the CPU in its place.")
    return measured(job, runner.fallback, measure)


def _by_proxy(job: Job, runner: Runner, measure: Measure) -> Result:
    """The 2021.4 CPU plugin has faults of its own, so the lowered IR is also tried on today's before it is blamed."""
    assert runner.second_opinion

    def agrees(result: Result) -> bool:
        return "outputs" not in result.data or judge(job, result.data, runner.arithmetic).agrees

    try:
        if agrees(result := measure(runner.action)):
            return result
    except TaskError as error:
        if not error.log or "time-out" in str(error):
            raise
    if agrees(result := measure(runner.second_opinion)):
        job.note("The 2021.4 CPU plugin fails on the lowered IR; today's CPU plugin runs it right, and was the proxy.")
    return result


def scoring_of(job: Job, data: Result) -> tuple[dict[str, File], Json]:
    table = job.model.table
    adapter, plugin = adapters.resolve(table.adapter) if table.adapter else (None, None)
    metrics = [msgspec.structs.replace(metric, min=None, max_drop=None) for metric in job.model.validate.metrics]
    described = [{"type": type(m).__struct_config__.tag} | msgspec.structs.asdict(m) for m in metrics]
    if adapter and adapter["type"] == "ssd" and not any(metric["type"] == "agreement" for metric in described):
        described.append({"type": "agreement"})
    files = {"adapter.py": job.file(Path(plugin), "adapter")} if plugin else {}
    rgb = any(isinstance(step, BgrToRgb) for step in job.model.validate.preprocessing)
    return files, {"adapter": adapter, "metrics": described, "steps": data.data["samples"], "rgb": rgb}
