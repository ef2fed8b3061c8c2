"""Sources given by URL."""

import base64
import hashlib
import io
import json
import tarfile
import zipfile

import pytest

from irforge.base.errors import TaskError
from irforge.rules import archives
from irforge.run.downloads import hub
from tests import networks, servers
from tests.project import sha256

pytestmark = pytest.mark.tier("rest")


@pytest.fixture
def site(tmp_path):
    networks.convnet(tmp_path / "site/m.onnx")
    return tmp_path / "site"


def entry(url, digest, extra=""):
    return f'[models.m]\nonnx_model = {{ url = "{url}", sha256 = "{digest}"{extra} }}\n'


@pytest.mark.tier("main")
def test_a_download_retries_resumes_and_is_kept(project, site):
    with servers.serve(site, [503, "drop"]) as (address, asked):
        assert project.manifest(entry(f"{address}/m.onnx", sha256(site / "m.onnx"))).run("convert").statuses == {
            "built"
        }
    assert [resumed for _, resumed in asked] == [None, None, f"bytes={(site / 'm.onnx').stat().st_size // 2}-"]
    next(project.root.glob("cache/downloads/*/m.onnx")).write_text("damage")
    assert project.run("convert").statuses == {"up-to-date"}


@pytest.mark.parametrize(
    ("faults", "digest", "words"),
    [
        ([], "0" * 64, "has the sha256"),
        ([404], None, "HTTP 404"),
        ([500] * 9, None, "after 4 tries"),
        (["stall"], None, "time-out"),
    ],
)
def test_failed_downloads_are_explained_without_credentials(project, site, faults, digest, words):
    with servers.serve(site, faults) as (address, _):
        url = address.replace("//", "//user:hunter2@") + "/m.onnx?token=hunter2"
        project.manifest(entry(url, digest or sha256(site / "m.onnx")) + f"timeout = {2 if 'stall' in faults else 60}")
        run = project.run("convert", expect=1)
    assert words in run.task("convert")["reason"]
    assert "hunter2" not in run.text + "".join(path.read_text() for path in (project / "cache/reports").iterdir())


@pytest.mark.tier("main")
def test_a_hub_file_is_pinned_once_fetched(project, site, tmp_path):
    path = networks.convnet(site / "owner/repo/resolve/main/onnx/m.onnx")
    project.manifest('[models.m]\nonnx_model = { url = "hf://owner/repo/onnx/m.onnx" }')
    with servers.serve(site) as (address, _):
        project.run("convert", env={"HF_ENDPOINT": address})
        assert json.loads((project / "models.lock").read_text())["downloads"] == {
            "hf://owner/repo/onnx/m.onnx": sha256(path)
        }
        networks.convnet(path, seed=1)
        fresh = project.copy(tmp_path / "fresh").run("convert", env={"HF_ENDPOINT": address}, expect=1)
    assert "models.lock says" in fresh.task("convert")["reason"]


def test_a_login_page_is_not_pinned_and_a_damaged_token_is_not_shown(project, site):
    path = project.write(site / "owner/repo/resolve/main/m.onnx", "<!DOCTYPE html><title>Log in</title>")
    project.manifest('[models.m]\nonnx_model = { url = "hf://owner/repo/m.onnx" }')
    with servers.serve(site) as (address, _):
        assert "gave a web page" in project.run("convert", env={"HF_ENDPOINT": address}, expect=1).text
        path.write_bytes((site / "m.onnx").read_bytes())
        text = project.run("convert", env={"HF_ENDPOINT": address, "HF_TOKEN": "hf_secret\v1"}, expect=1).text
        assert "Set HF_TOKEN" in text and "hf_secret" not in text
        project.run("convert", env={"HF_ENDPOINT": address})


def test_a_token_follows_a_redirect_on_its_host_and_goes_to_no_other(project, site):
    project.manifest('[models.m]\nonnx_model = { url = "hf://owner/old/m.onnx" }')
    at_the_hub, elsewhere = [], []
    with (
        servers.serve(site, logins=elsewhere) as (cdn, _),
        servers.serve(site, ["/owner/new/resolve/main/m.onnx", f"{cdn}/m.onnx"], logins=at_the_hub) as (address, _),
    ):
        project.run("convert", env={"HF_ENDPOINT": address, "HF_TOKEN": "hf_secret"})
        project.manifest(entry(f"{address}/m.onnx", "0" * 64)).run("convert", env={"HF_TOKEN": "hf_secret"}, expect=1)
    assert at_the_hub == ["Bearer hf_secret", "Bearer hf_secret", None] and elsewhere == [None]


def test_a_login_in_the_address_and_a_proxy_are_used(project, site):
    logins = []
    with servers.serve(site) as (address, direct), servers.serve(site, logins=logins) as (proxy, _):
        project.manifest(entry(address.replace("//", "//me:p%40ss@") + "/m.onnx", sha256(site / "m.onnx")))
        variables = {"http_proxy": proxy, "all_proxy": proxy.replace("http", "socks5"), "no_proxy": "", "NO_PROXY": ""}
        for name, wrong in (("all_proxy", proxy.replace("http", "socks")), ("SSL_CERT_FILE", str(site / "m.onnx"))):
            assert name in project.run("convert", env=variables | {name: wrong}, expect=1).task("convert")["reason"]
        project.run("convert", env=variables)
    assert logins == [f"Basic {base64.b64encode(b'me:p@ss').decode()}"] and not direct


@pytest.mark.tier("quick")
@pytest.mark.parametrize(
    ("url", "path"),
    [
        ("hf://datasets/owner/set/val/a b.zip", "datasets/owner/set/resolve/main/val/a%20b.zip"),
        ("hf://datasets/owner/set@refs/convert/parquet/0.npy", "datasets/owner/set/resolve/refs%2Fconvert%2Fparquet/0.npy"),
        ("hf://owner/repo@refs/pr/1/onnx/m.onnx", "owner/repo/resolve/refs%2Fpr%2F1/onnx/m.onnx"),
        ("hf://owner/repo@feature%2Fx/m%20b.onnx", "owner/repo/resolve/feature%2Fx/m%20b.onnx"),
        ("hf://models/owner/repo/a@b.onnx", "owner/repo/resolve/main/a%40b.onnx"),
        ("hf://spaces/owner/demo@v1/m.onnx", "spaces/owner/demo/resolve/v1/m.onnx"),
    ],
)  # fmt: skip
def test_hub_addresses_mean_what_its_library_says(url, path):
    assert hub.request(hub.address(url))[0].endswith(f"/{path}")


@pytest.mark.tier("quick")
@pytest.mark.parametrize(
    ("url", "words"),
    [("hf://gpt2", "names no repository"), ("hf://datasets/a/b", "Name one file"), ("hf://buckets/a/b/c", "bucket")],
)
def test_hub_addresses_that_cannot_be_pinned_are_refused(url, words):
    with pytest.raises(TaskError, match=words):
        hub.address(url)


@pytest.mark.tier("main")
def test_an_archive_brings_its_side_files(project, site):
    networks.convnet(site / "net/m.onnx", save_as_external_data=True, location="m.data", size_threshold=0)
    with tarfile.open(site / "net.tar.gz", "w:gz") as tar:
        tar.add(site / "net", "net")
    with servers.serve(site) as (address, asked):
        assert 'member = "net/m.onnx"' in project.run("add", f"{address}/net.tar.gz").stdout
        assert project.run().task("validate")["status"] in ("built", "restored")
    assert (
        len(asked) == 1
        and hashlib.sha256((site / "net.tar.gz").read_bytes()).hexdigest() in (project / "models.toml").read_text()
    )


@pytest.mark.tier("quick")
@pytest.mark.parametrize(
    ("name", "words"),
    [("../up", "outside its folder"), ("/top", "outside its folder"), ("big", "more than 1,000 bytes")],
)
def test_archives_stay_inside_their_folder_and_size(tmp_path, name, words):
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(zipfile.ZipInfo(name), bytes(5000))
    with pytest.raises(TaskError, match=words):
        archives.unpack(tmp_path / "a.zip", tmp_path / "out", 1000, "a.zip")
    assert not (tmp_path / "up").exists()


@pytest.mark.tier("quick")
def test_links_in_archives_are_not_made(tmp_path):
    with tarfile.open(tmp_path / "a.tar", "w") as tar:
        link, file = tarfile.TarInfo("link"), tarfile.TarInfo("link/file")
        link.type, link.linkname = tarfile.SYMTYPE, str(tmp_path)
        tar.addfile(link)
        tar.addfile(file, io.BytesIO())
    assert archives.unpack(tmp_path / "a.tar", tmp_path / "out", 1000, "a.tar") == ["link/file"]
    assert not (tmp_path / "file").exists()
