"""Have a release of irforge build its project, and keep what it wrote: python -m tests.releases.record 0.2

The project is the folder with the release's name, and the archive is written beside it. The release comes from git's
history. An archive stands for what users have on their disks, so record it once and then leave it alone.
"""

import io
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import numpy as np
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, PublicFormat

from tests import networks, servers
from tests.project import ROOT, Project, sha256
from tests.repositories import commit

HERE = Path(__file__).parent
COMMITS = {"0.1": "5c8440b1665cb42bb429fa5206dd272b7d80ac50", "0.2": "ac2eacc61be218f8499d0af199a366c7b9b20a40"}
JOB_PLUGINS = f"{COMMITS['0.2']}:tests/compat/released/site"
"""The plug-ins that 0.1 ran. They no longer load, so `0.1/site` has stand-ins in today's interface."""
KEPT = """
net.onnx data.npy calibration models.lock shared plan.json program.json
cache/store/FORMAT cache/store/actions cache/store/objects cache/reports/last-run.json
""".split()
KEPT_SINCE_0_2 = """
sample.npy release.pub cache/ir cache/blobs cache/release cache/reports/diff.json cache/state/doit.sqlite
cache/state/reports
""".split()


def _export(tree, folder):
    packed = subprocess.run(["git", "archive", tree], cwd=ROOT, check=True, capture_output=True).stdout
    with tarfile.open(fileobj=io.BytesIO(packed)) as archive:
        archive.extractall(folder, filter="data")


def _make_keys(private, public):
    key = Ed25519PrivateKey.generate()
    private.write_bytes(key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
    public.write_bytes(key.public_key().public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo))


def _pack(project, names, destination, scratch):
    def anonymous(member):
        content = (project / member.name).read_bytes() if member.isfile() else b""
        for place in (scratch, ROOT, Path.home()):
            assert f"{place}/".encode() not in content, f"{member.name} names {place}"
        return member.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)

    with tarfile.open(destination, "w:xz") as archive:
        for name in names:
            archive.add(project / name, name, filter=anonymous)


def record(release, scratch):
    _export(COMMITS[release], scratch / "old")
    (scratch / "old/converters").rename(scratch / "old/irforge/converters")
    # This hides the entry points of the irforge that is installed.
    Project(scratch / "old").write(f"irforge-{release}.dist-info/METADATA", f"Name: irforge\nVersion: {release}\n")
    project = Project(shutil.copytree(HERE / release, scratch / "project"))
    if release == "0.1":
        _export(JOB_PLUGINS, project / "site")
    networks.convnet(project / "net.onnx", width=4)
    other = networks.convnet(scratch / "served/other.onnx", 1, width=4)
    (project / "calibration").mkdir()
    for seed, name in enumerate(("data.npy", "calibration/first.npy")):
        np.save(project / name, np.random.default_rng(seed).uniform(-1, 1, (8, 3, 8, 8)).astype(np.float32))
    np.save(project / "sample.npy", np.load(project / "data.npy")[:1])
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
    if release != "0.1":
        _make_keys(scratch / "key.pem", project / "release.pub")
        project.write(".gitignore", "cache\nshared\n__pycache__\n")
        commit(project)
        run("-m", "irforge", "release", "version=1", "remote=shared")
        run("-m", "irforge", "release", "version=2", f"signing_key={scratch / 'key.pem'}")
        run("-m", "irforge", "diff", "cache/release/cam-1.tar.gz")
        run("-m", "irforge", "forget")
    run("-m", "doit", "remote=shared")
    _pack(project, KEPT if release == "0.1" else KEPT + KEPT_SINCE_0_2, HERE / f"{release}.tar.xz", scratch)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        record(sys.argv[1], Path(folder))
