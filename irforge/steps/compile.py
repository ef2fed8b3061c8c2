"""The compile step: the IR becomes a target's artifact, with a .json that says how to feed it."""

from pathlib import Path

import msgspec

from irforge import __version__, targets
from irforge.errors import Skipped
from irforge.steps import sidecar
from irforge.steps.job import Job
from irforge.steps.products import Artifact, Ir


def run(job: Job) -> Artifact:
    converted = job.earlier("convert")
    ir: Ir = converted.product
    kind = job.target.device.kind
    family = targets.family(kind)
    if job.precision not in family.PRECISIONS:
        raise Skipped(f"{kind} takes {' and '.join(family.PRECISIONS)} models, not {job.precision}.")
    if not ir.files:
        made_for = "MYRIAD" if "myriad" in ir.source.form else None
        if (made_for or kind) != kind or not hasattr(family, "adopt") or (kind == "MYRIAD" and not made_for):
            label = ir.source.files["model.blob"].label
            raise Skipped(f"{label} is compiled already, {f'for {made_for}' if made_for else f'and not for {kind}'}.")
        artifact: Artifact = family.adopt(job, ir)
    else:
        artifact = family.compile(job, ir)
    if not artifact.files:
        job.skipped = f"{kind} has no blob; validation runs the IR."
        return artifact
    name, stem = job.model.name, job.build.places.artifact_stem(job.model, job.precision, job.target)
    description = {
        "schema": 1,
        "model": name,
        "precision": job.precision,
        "target": job.target.name,
        "device": str(job.target.device),
        **sidecar.interface(ir.signature, artifact.tensors, built_in=not artifact.is_source),
        **artifact.facts,
        "converter": ir.converter,
        "toolchains": {"irforge": __version__} | sidecar.versions(converted.toolchains | job.toolchains, job),
        "hashes": {
            "files": {name + suffix: file.digest for suffix, file in artifact.files.items()},
            "ir": {name + Path(staged).suffix: file.digest for staged, file in ir.files.items()},
        },
    }
    job.outputs = {Path(stem + suffix): file for suffix, file in artifact.files.items()}
    job.outputs[Path(f"{stem}.json")] = msgspec.json.format(msgspec.json.encode(description)) + b"\n"
    return artifact
