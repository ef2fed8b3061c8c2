"""A project, its stores and lock, a program, a dodo.py and plug-ins, all from irforge 0.1. See record.py."""

import json
import shutil
import tarfile

import pytest

from irforge.engine.store import entry as layout
from irforge.engine.store.local import Store
from irforge.engine.toolchains.table import lock_digest
from tests.project import Project, sha256
from tests.releases.record import RELEASED


@pytest.fixture
def old(tmp_path, monkeypatch):
    project = Project(shutil.copytree(RELEASED, tmp_path / "project"))
    with tarfile.open(RELEASED.with_name("written.tar.xz")) as archive:
        archive.extractall(project.root, filter="data")
    monkeypatch.setenv("PYTHONPATH", str(project / "site"))
    return project


@pytest.mark.parametrize("folder", ["cache/store", "shared"])
def test_every_entry_of_a_store_opens_whole(old, folder):
    store, keys = Store(old / folder), [path.parent.name + path.name for path in (old / folder).glob("actions/*/*")]
    files = [file for key in keys for file in store.entry(key).files.values()]
    assert len(keys) > 15 and (old / folder / "FORMAT").read_text() == f"{layout.FORMAT}\n"
    assert all(sha256(store.path(file.digest)) == file.digest for file in files)


@pytest.mark.parametrize(("gone", "variables"), [("shared", []), ("cache", ["remote=shared"])])
def test_either_store_still_gives_its_download(old, gone, variables):
    shutil.rmtree(old / gone)
    assert old.run("convert", "model=fetched", *variables).statuses == {"built"}


def test_the_lock_is_current_until_the_project_changes(old):
    assert set(old.stale().values()) == {"the openvino toolchain changed"}
    recorded = json.loads((old / "models.lock").read_text())["artifacts"]["convert:small:INT8"]["toolchains"]
    for name, digest in recorded.items():
        old.edit("models.lock", digest, lock_digest(name))
    before = (old / "models.lock").read_bytes()
    assert old.stale() == {} and (old / "models.lock").read_bytes() == before
    old.edit("models.toml", "shaves = 4", "shaves = 6")
    assert old.stale() == dict.fromkeys(
        ["compile:net:FP16:MYRIAD", "compile:fetched:FP16:MYRIAD"], "its options changed"
    )
    old.write("net.onnx", (old / "net.onnx").read_bytes() + b"\x32\x01x")
    assert old.stale()["convert:small:INT8"] == "net.onnx changed"


def test_the_dodo_and_the_plugins_build_what_they_did(old):
    lock, report = (json.loads((old / name).read_text()) for name in ("models.lock", "cache/reports/last-run.json"))
    run = old.run("remote=shared", "name=mine", program="doit")
    assert (old / "mine.blob").read_bytes() == old.blob("net").read_bytes()
    for then, now in zip(report["tasks"], run.tasks, strict=True):
        assert then.keys() <= now.keys() and then.get("metrics", {}).keys() == now.get("metrics", {}).keys()
        assert all(
            then.get(key) == now.get(key) for key in ("step", "model", "precision", "target", "outputs", "evidence")
        )
        assert set(then.get("notes", ())) <= set(now.get("notes", ()))
    records = json.loads((old / "models.lock").read_text())["artifacts"]
    assert records.keys() == lock["artifacts"].keys() and old.stale() == {}
    # Calibration's sums depend on the processor, and today's blobs have gains.
    portable = [task for task in records if "INT8" not in task and task.startswith("convert")]
    assert [records[task]["outputs"] for task in portable] == [lock["artifacts"][task]["outputs"] for task in portable]
    planned, then = json.loads(old.run("plan", "--json").stdout), json.loads((old / "plan.json").read_text())
    assert planned["schema"] == then["schema"] and list(map(list, planned["tasks"])) == list(map(list, then["tasks"]))


def test_the_program_prints_what_it_did(old):
    assert old.run("program.py", program="python").stdout == (old / "program.json").read_text()
