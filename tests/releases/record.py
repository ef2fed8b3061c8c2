"""Has irforge 0.1 build the project in `released/`, and keeps what it wrote: python -m tests.releases.record"""

import io
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import numpy as np

from tests import networks, servers
from tests.project import ROOT, Project, sha256

COMMIT = "5c8440b1665cb42bb429fa5206dd272b7d80ac50"
RELEASED = Path(__file__).with_name("released")
KEPT = ("net.onnx", "data.npy", "calibration", "models.lock", "cache/store/FORMAT", "cache/store/actions")
KEPT += ("cache/store/objects", "cache/reports/last-run.json", "shared", "plan.json", "program.json")


def _anonymous(member):
    return member.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)


def main(scratch):
    source = subprocess.run(["git", "archive", COMMIT], cwd=ROOT, check=True, capture_output=True).stdout
    with tarfile.open(fileobj=io.BytesIO(source)) as archive:
        archive.extractall(scratch / "old", filter="data")
    (scratch / "old/converters").rename(scratch / "old/irforge/converters")
    project = Project(shutil.copytree(RELEASED, scratch / "project"))
    networks.convnet(project / "net.onnx", width=4)
    other = networks.convnet(scratch / "served/other.onnx", 1, width=4)
    (project / "calibration").mkdir()
    for seed, name in enumerate(("data.npy", "calibration/first.npy")):
        np.save(project / name, np.random.default_rng(seed).uniform(-1, 1, (8, 3, 8, 8)).astype(np.float32))
    assert sha256(other) in (project / "models.toml").read_text(), f"other.onnx now has the sha256 {sha256(other)}"

    def run(*arguments):
        variables = {"PYTHONPATH": f"{scratch / 'old'}:{project / 'site'}"}
        return project.run(*arguments, program="python", env=variables)

    with servers.serve(other.parent) as (address, _):
        project.edit("models.toml", "http://models.invalid", address)
        run("-m", "irforge", "convert", "model=fetched", "remote=shared")
        project.edit("models.toml", address, "http://models.invalid")
    project.write("program.json", run("program.py").stdout)
    project.write("plan.json", run("-m", "irforge", "plan", "--json").stdout)
    run("-m", "doit", "remote=shared")
    with tarfile.open(RELEASED.with_name("written.tar.xz"), "w:xz") as archive:
        for name in KEPT:
            archive.add(project / name, name, filter=_anonymous)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(main(Path(folder)))
