"""The validate step: the same data through the source and the artifact. Measurements are cached, verdicts are not."""

import contextlib
import csv
import io
from collections.abc import Callable
from pathlib import Path

import msgspec

from irforge import adapters, targets
from irforge.engine.action import Action, File, Result
from irforge.errors import Skipped, TaskError, Unavailable
from irforge.manifest.schema import BgrToRgb
from irforge.steps import inputs, samples
from irforge.steps.convert import staged_params
from irforge.steps.job import Job
from irforge.steps.products import Artifact, Ir, Json, Runner
from irforge.steps.verdict import Verdict, judge
from irforge.targets import runtime

_SLOWEST_LAYERS = 20
_TRACEABLE = ("onnx", "caffe", "tf", "mxnet")


def run(job: Job) -> None:
    ir, artifact, runner = prepare(job)
    validate, kind = job.model.validate, job.target.device.kind
    if runner.evidence != "device" and "device" in (validate.evidence, job.target.options.evidence):
        raise Unavailable(
            f'evidence = "device" needs a {kind} device, and none is attached. Attach one, or drop the key.'
        )
    if not (ir.files or validate.expected or validate.metrics):
        raise Skipped("A blob has no source to compare with. Give validate.data with expected, or with metrics.")

    reshape = job.model.table.allow_reshape_input
    if reshape and not runner.reshaping:
        job.note(f"allow_reshape_input does not apply: a {kind} artifact has fixed shapes.")
    reshape &= bool(runner.reshaping)
    data = samples.prepare(job, ir.signature, artifact.tensors, count=artifact.calibrated_on, reshape=reshape)
    if data.data["reshaped"] and runner.reshaping:
        runner = runner._replace(action=runner.reshaping, evidence="proxy")
        job.note("The data has other shapes than the blob, so the reshaped IR ran in its place.")
        if "device" in (validate.evidence, job.target.options.evidence):
            raise TaskError('evidence = "device" needs the blob itself to run. Resize the data to its shape.')
    streams = samples.stream(data, "inputs", "the validation data")
    reference, against = _reference(job, ir, data, streams)
    files, scoring = scoring_of(job, data)
    files |= streams | reference | samples.stream(data, "truth", "the annotation")

    def measure(action: Action) -> tuple[Result, Verdict]:
        result = job.run(complete(action, ir, artifact, files, scoring))
        return result, judge(job, result.data, runner.arithmetic)

    result, verdict = measure(runner.action) if not runner.second_opinion else _by_proxy(job, runner, measure)
    problems = verdict.problems
    if runner.half_model:
        problems = _overflows(job, ir, runner.half_model, streams) + problems
    if verdict.worst_step is not None and not validate.expected:
        problems += _first_divergence(job, ir, streams, verdict)
    job.facts["the thresholds"] = str(msgspec.to_builtins([validate.tolerance, validate.metrics]))
    job.report = {"evidence": runner.evidence, "metrics": verdict.metrics, "source_metrics": verdict.source_metrics}
    detail = result.file("detail.json", "the measurement")
    job.report["detail"] = {"file": detail.digest, "against": against, "allowed": verdict.allowed}
    if not job.build.dry and not job.build.store.path(detail.digest).exists():
        job.build.engine.readable(detail)  # Brings it from the shared store, for the HTML report.
    if profile := result.data.get("profile"):
        _save_profile(job, profile)
    if problems:
        raise TaskError("\n".join(problems))
    if not ir.source.reference and not validate.expected and ir.files:
        job.note("There is no source model, so the artifact was compared with its own IR on the CPU.")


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


def _by_proxy(job: Job, runner: Runner, measure: Callable[[Action], tuple[Result, Verdict]]) -> tuple[Result, Verdict]:
    """The 2021.4 CPU plugin has faults of its own, so the lowered IR is also tried on today's before it is blamed."""
    assert runner.second_opinion
    try:
        result, verdict = measure(runner.action)
        if verdict.agrees:
            return result, verdict
    except TaskError as error:
        if not error.log or "time-out" in str(error):
            raise
    result, verdict = measure(runner.second_opinion)
    if verdict.agrees:
        job.note("The 2021.4 CPU plugin fails on the lowered IR; today's CPU plugin runs it right, and was the proxy.")
    return result, verdict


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


def _source_action(job: Job, ir: Ir, files: dict[str, File], extra: Json) -> Action:
    assert ir.source.reference
    kind, toolchain, warm = ir.source.reference
    params, option_files = staged_params(job)
    counts = {name: file for name, file in option_files.items() if "counts" in name}
    options = {"form": ir.source.form, "params": params, "signature": ir.signature} | extra
    return Action(kind, toolchain, ir.source.files | counts | files, options, warm=warm)


def _reference(job: Job, ir: Ir, data: Result, streams: dict[str, File]) -> tuple[dict[str, File], str]:
    if job.model.validate.expected:
        return samples.stream(data, "expected", "the expected outputs"), "the expected outputs"
    if ir.source.reference:
        against = f"the {ir.source.form['framework']} source"
        try:
            result = job.run(_source_action(job, ir, streams, {}))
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


def _overflows(job: Job, ir: Ir, model: dict[str, File], streams: dict[str, File]) -> list[str]:
    """A proxy computes in FP32, which would hide what ruins the results on an FP16 device."""
    layers = job.run(Action("ir.overflow", "openvino", model | streams, {"signature": ir.signature})).data["layers"]
    if not layers:
        return []
    named = ", ".join(f"{layer['name']} ({layer['peak']} on {layer['sample']})" for layer in layers[:3])
    more = f" and {len(layers) - 3} more" if len(layers) > 3 else ""
    return [
        f"FP16 overflow: {job.target.device.kind} holds values up to 65504, and that is passed in {named}{more}. "
        "Check mean_values and scale_values, or rescale the first of these layers."
    ]


def _first_divergence(job: Job, ir: Ir, streams: dict[str, File], verdict: Verdict) -> list[str]:
    if ir.source.form["framework"] not in _TRACEABLE or job.precision == "INT8":
        return []
    options = {"step": verdict.worst_step, "framework": ir.source.form["framework"], "signature": ir.signature}
    with contextlib.suppress(TaskError):  # The mismatch itself is the news; this only adds to it.
        layers = job.run(Action("ir.layers", "openvino", ir.files | streams, options))
        files = samples.stream(layers, "layers", "the IR's layers")
        found = job.run(_source_action(job, ir, files, {"trace": verdict.relative_tolerance})).data
        if found["layer"]:
            size = f", by {found['error']} of its range" if found["error"] else ""
            return [f'The first layer that diverges is "{found["layer"]}"{size}.']
        if found["compared"] and not job.model.validate.tolerance:
            return [f"The IR agrees with the source in all {found['compared']} layers, so the difference arises later."]
    return []
