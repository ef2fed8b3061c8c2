"""MYRIAD's blob behind a header of its own, validated as MYRIAD is."""

from pathlib import Path

import irforge.targets
from irforge.targets import myriad
from irforge.targets.myriad import PORTABLE, PRECISIONS, SUFFIX, Options, runner  # noqa: F401

from irforge.engine.action import Action


def compile(job, ir):
    assert irforge.targets.family("MYRIAD").SUFFIX == SUFFIX and job.earlier("convert").product is ir
    artifact = myriad.compile(job, ir)
    files = {"plugin.py": job.file(Path(__file__).with_name("inside.py"), "targets"), "part": artifact.files[".blob"]}
    packed = job.run(Action("plugin", "openvino", files, {"label": job.model.name + job.precision}))
    job.note(f"Packed for {job.target.name} with {job.build.jobs > 0}.")
    return artifact._replace(files={".blob": packed.file("packed", "the packed blob")})
