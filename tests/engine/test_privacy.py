"""Samples stay on the machine, and the secrets of an address reach no file."""

import json
import shutil
import subprocess

import numpy as np
import pytest

from irforge.base.redact import redact, without_secrets
from tests import networks, servers
from tests.project import Project, sha256

pytestmark = pytest.mark.tier("rest")

NO_TOOLCHAINS = {"IRFORGE_TOOLCHAINS": "/proc/nowhere"}
PIXELS = np.random.default_rng(7).integers(0, 256, (6, 3, 8, 8)).astype(np.float32)
MANIFEST = """
[models.m]
onnx_model = "m.onnx"
adapter = "classification"
[models.m.validate]
data = "faces.npy"
[build]
"""
PICTURE = "data:image/png"


def exposed(folder):
    """The files that hold a sample, a stream of tensors or a picture."""
    signs = (PIXELS[0, 0, 0].tobytes(), PIXELS[0, 0, 0].astype(np.uint8).tobytes(), b'{"meta": ', b"iVBORw0KGgo")
    return [path for path in folder.rglob("*") if path.is_file() and any(s in path.read_bytes() for s in signs)]


def with_data(root):
    project = Project(root).manifest(MANIFEST)
    networks.convnet(project / "m.onnx")
    np.save(project / "faces.npy", PIXELS)
    return project


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    top = tmp_path_factory.mktemp("privacy")
    project = with_data(top / "project")
    project.run(f"remote={top / 'remote'}")
    return project, top / "remote"


@pytest.mark.tier("main")
def test_samples_reach_no_store_that_travels(shared):
    project, remote = shared
    assert exposed(project / "cache/private") and list(remote.glob("objects/*/*"))
    assert exposed(remote) == exposed(project / "cache/store") == []


@pytest.mark.parametrize("through", ["remote", "cache"])
def test_a_fresh_runner_restores_the_verdict_and_remakes_the_samples_for_a_change(shared, tmp_path, through):
    project, remote = shared
    fresh = project.copy(tmp_path / "fresh")
    copy = shutil.copytree(
        *((remote, tmp_path / "r") if through == "remote" else (project / "cache/store", fresh / "cache/store"))
    )
    given = [f"remote={copy}"] * (through == "remote")
    assert fresh.run(*given, env=NO_TOOLCHAINS).statuses == {"restored"}
    fresh.edit("models.toml", "[build]", 'metrics = [{ type = "cosine" }]\n[build]')
    assert fresh.run(*given, "jobs=1").task("validate")["metrics"]["cosine"] > 0.99 and not exposed(copy)


def test_reports_made_in_ci_show_no_sample(shared, tmp_path):
    project = Project(shutil.copytree(shared[0].root, tmp_path / "project"))
    project.run()
    assert PICTURE in (project / "cache/reports/index.html").read_text()
    project.run(env={"CI": "true"})
    git = "git init -q && git add -A && git -c user.name=a -c user.email=a@example.org commit -qm one"
    subprocess.run(git, shell=True, check=True, cwd=project.root)
    networks.convnet(project / "m.onnx", seed=5)
    remote = f"remote={shutil.copytree(shared[1], tmp_path / 'remote')}"
    shutil.rmtree(project / "cache/private")
    run = project.run("diff", "--json", remote, env={"CI": "true"}, expect=None)
    assert '"flips": [\n' in json.dumps(json.loads(run.stdout), indent=1)
    assert exposed(project / "cache/reports") == exposed(tmp_path / "remote") == exposed(project / "cache/store") == []
    project.run("diff", expect=None)
    assert PICTURE in (project / "cache/reports/diff.html").read_text()


@pytest.mark.parametrize(("old", "new"), [("[build]", "[build]\nshare_data = true"), ('data = "faces.npy"', "")])
def test_shared_data_and_generated_samples_do_travel(shared, tmp_path, old, new):
    project = Project(shutil.copytree(shared[0].root, tmp_path / "project"))
    project.edit("models.toml", old, new)
    project.run("remote=../remote", env={"CI": "true"})
    assert exposed(tmp_path / "remote") and PICTURE in (project / "cache/reports/index.html").read_text()


def test_downloaded_data_and_calibration_stay_but_the_quantised_model_travels(tmp_path):
    project = with_data(tmp_path / "project")
    np.save(project / "faces.npy", np.concatenate([PIXELS, *(np.roll(PIXELS, n, 3) for n in range(1, 20))]))
    digest = sha256(project / "faces.npy")
    with servers.serve(project.root) as (address, _):
        given = f'precisions = ["INT8"]\ncalibration.data = {{ url = "{address}/faces.npy", sha256 = "{digest}" }}'
        project.manifest(f'[models.m]\nonnx_model = "m.onnx"\n{given}').run("convert", "remote=../remote")
        assert exposed(tmp_path / "remote") == exposed(project / "cache/store") == []
        fresh = project.copy(tmp_path / "fresh")
        fresh.run("convert", "remote=../remote", env=NO_TOOLCHAINS)
    assert fresh.outputs() == project.outputs()


def test_an_archive_of_data_stays_although_the_labels_come_from_it(tmp_path):
    project = with_data(tmp_path / "project")
    project.write("labels.txt", "\n".join("abcdefghij"))
    subprocess.run(["tar", "cf", "set.tar", "faces.npy", "labels.txt"], cwd=project.root, check=True)
    with servers.serve(project.root) as (address, _):
        archive = f'url = "{address}/set.tar", sha256 = "{sha256(project / "set.tar")}"'
        given = (
            f'labels = {{ {archive}, member = "labels.txt" }}\nvalidate.data = {{ {archive}, member = "faces.npy" }}'
        )
        project.manifest(f'[models.m]\nonnx_model = "m.onnx"\n{given}').run("remote=../remote")
    assert exposed(tmp_path / "remote") == exposed(project / "cache/store") == []


def test_a_cluster_gets_no_samples(tmp_path):
    project = with_data(tmp_path / "project")
    with servers.dask(tmp_path, ["one"], "--resources", "CPU=1") as (client, _):
        run = project.run(f"scheduler={client.scheduler.address}", f"remote={tmp_path / 'remote'}", expect=1)
    assert "share_data = true" in run.task("validate")["reason"] and run.task("compile")["status"] == "built"
    assert not exposed(tmp_path / "remote")


@pytest.mark.tier("quick")
@pytest.mark.parametrize(
    ("url", "public"),
    [
        ("https://me:p@ss@host/m.onnx", "https://host/m.onnx"),
        ("https://host/m.onnx;jsessionid=A1?dl=1", "https://host/m.onnx?dl=1"),
        ("https://host/m.onnx?X-Amz-Date=1&X-Amz-Signature=ab&versionId=3", "https://host/m.onnx?versionId=3"),
        ("https://host/m.onnx?sv=2024&sig=ab", "https://host/m.onnx"),
        ("https://host/m.onnx?t=0123456789abcdef", "https://host/m.onnx"),
        ("https://host/uc?export=download&id=0123456789abcdefghij", None),
        ("https://host/get?model=small#top", None),
        ("hf://owner/repo@main/m.onnx", None),
    ],
)
def test_an_address_loses_its_secrets_and_nothing_else(url, public):
    assert without_secrets(url) == (public or url)
    assert redact(f"at {url} it") == f"at {(public or url).partition('?')[0]} it"


@pytest.mark.tier("main")
def test_secrets_of_an_address_reach_no_file_and_no_terminal(project, tmp_path):
    model = networks.convnet(tmp_path / "served/m.onnx;jsessionid=SECRET1")
    logins = []
    with servers.serve(tmp_path / "served", logins=logins) as (address, asked):
        url = f"{address.replace('//', '//me:SECRET2@')}/m.onnx;jsessionid=SECRET1?sig=SECRET3"
        said = project.run("add", url).text + project.run("convert").text
        fresh = project.copy(tmp_path / "fresh")
        said += fresh.run("convert", env={"IRFORGE_SECRET_URLS": url}).text
        assert [path for path, _ in asked] == ["/m.onnx;jsessionid=SECRET1?sig=SECRET3"] * 2 and all(logins)
        # What the user has written into a manifest goes no further.
        fresh.write("by-hand.toml", f'[models.m]\nonnx_model = {{ url = "{url}", sha256 = "{sha256(model)}" }}')
        said += fresh.run("release", "version=1", "manifest=by-hand.toml").text
        shutil.unpack_archive(fresh / "cache/release/fresh-1.tar.gz", fresh / "unpacked", filter="data")
        fresh.write("wrong.toml", f'[models.m]\nonnx_model = "{url}"')
        said += fresh.run("manifest=wrong.toml", expect=3).text
    files = [path for top in (project, fresh) for path in top.root.rglob("*") if path.is_file()]
    assert "SECRET" not in said.replace("SECRET_URLS", "") and "[models.m]" in said
    leaking = [path.name for path in files if any(b"SECRET%d" % n in path.read_bytes() for n in (1, 2, 3))]
    assert sorted(leaking) == ["by-hand.toml", "wrong.toml"]
