"""`doit release` and `irforge verify`."""

import gzip
import html
import io
import json
import re
import resource
import shutil
import subprocess
import tarfile
from types import SimpleNamespace

import cmarkgfm
import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519
from securesystemslib.dsse import Envelope
from securesystemslib.signer import SSlibKey

from irforge.base.errors import ConfigError
from irforge.run.release import signing
from irforge.run.release.scanning import NoBundle
from irforge.run.release.verifying import verify
from tests import checker_tasks
from tests.keys import write_key
from tests.project import Project, sha256
from tests.repositories import NO_TOOLCHAINS, commit, git

pytestmark = pytest.mark.xdist_group("release")

ABOUT = "<script>x</script>\n```\n[a](b) @team"
MANIFEST = f"""
[release]
name = "cam"
files = ["notes/*.md"]
[defaults]
converter = "ovc"
mo_params = {{ mean_values = [127.5], scale_values = [127.5] }}
[models.digits]
onnx_model = "models/digits.onnx"
targets = ["MYRIAD"]
labels = "models/digits-labels.txt"
description = {json.dumps(ABOUT)}
license = "MIT | <b>"
validate.data = "models/digits-images.npy"
validate.annotation = "models/digits-classes.npy"
validate.metrics = [{{ type = "accuracy", min = 0.9, name = "*hits*|<i>" }}]
objective = "smallest"
candidates = {{ blind.mo_params.scale_values = [9999], sound = {{}} }}
[models.plain]
onnx_model = "models/digits.onnx"
targets = ["AUTO:CPU", {{ name = "NPU", optional = true }}]
"""
BUNDLE = "cache/release/cam-1.4.tar.gz"
BLOB = "models/digits/FP16/MYRIAD/digits.blob"


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    project = Project(folder / "project").with_examples().manifest(MANIFEST)
    for name in ("LICENSE", "models/LICENSE.txt", "notes/news.md"):
        project.write(name, name)
    project.write("dodo.py", "from irforge.tasks import *\n")
    head, key = commit(project), write_key(folder / "key.pem", ed25519.Ed25519PrivateKey.generate())
    project.run(program="doit")
    assert not (project / "cache/release").exists()
    project.blob("digits@sound").write_bytes(b"edited")
    run = project.run("release", "version=1.4", f"signing_key={key}", program="doit")
    subprocess.run(["tar", "xf", project / BUNDLE], cwd=folder, check=True)
    shutil.copy(project / BUNDLE, bundle := folder / "cam-1.4.tar.gz")
    return SimpleNamespace(project=project, head=head, key=key, run=run, top=folder / "cam-1.4", bundle=bundle)


def test_a_bundle_holds_the_winner_and_what_goes_with_it_and_nothing_unchecked(made):
    top, project = made.top, made.project
    assert {str(path.relative_to(top)) for path in top.rglob("*") if path.is_file()} == {
        *("README.md", "LICENSE", "files/notes/news.md", "SHA256SUMS", "provenance.json", "provenance.dsse.json"),
        *(f"models/{name}/{file}" for name in ("digits", "plain") for file in ("README.md", "LICENSE.txt")),
        *(f"models/digits/FP16/MYRIAD/{name}" for name in ("digits.blob", "digits.json", "labels.txt")),
        *(f"models/plain/FP16/AUTO-CPU/plain{suffix}" for suffix in (".xml", ".bin", ".json")),
    }
    assert "Left out, as it was not validated: plain FP16 on NPU" in made.run.text and "dirty" not in made.run.text
    assert made.run.stdout.splitlines()[-1].startswith(f"Released 2 artifacts in {BUNDLE}")
    sidecar = json.loads((top / BLOB).with_suffix(".json").read_text())
    assert (
        sidecar["hashes"]["files"]
        == {"digits.blob": sha256(top / BLOB)}
        == {"digits.blob": sha256(project.blob("digits@sound"))}
    )
    assert sidecar["validation"]["evidence"] == "emulated" and sidecar["validation"]["metrics"]["*hits*|<i>"] == 0.98
    subprocess.run(["sha256sum", "--quiet", "--check", "SHA256SUMS"], cwd=top, check=True)


def test_the_provenance_is_an_in_toto_statement_that_other_tools_can_check(made):
    envelope = Envelope.from_dict(json.loads((made.top / "provenance.dsse.json").read_text()))
    envelope.verify(
        [SSlibKey.from_crypto(serialization.load_pem_public_key(made.key.with_suffix(".pub").read_bytes()))], 1
    )
    statement = json.loads(envelope.payload)
    assert statement["_type"] == "https://in-toto.io/Statement/v1"
    assert {"name": BLOB, "digest": {"sha256": sha256(made.top / BLOB)}} in statement["subject"]
    build = statement["predicate"]["buildDefinition"]
    needed = {own["name"]: own["digest"] for own in build["resolvedDependencies"]}
    assert needed["repository"] == {"gitCommit": made.head}
    assert needed["models/digits.onnx"] == {"sha256": sha256(made.project / "models/digits.onnx")}
    assert build["internalParameters"]["toolchains"]["myriad"]["openvino"].startswith("2021.4")
    assert (
        "127.5"
        in statement["predicate"]["irforge_release"]["artifacts"][0]["artifact"]["options"]["mo_params.mean_values"]
    )


def test_the_card_keeps_the_users_text_as_text(made):
    card = cmarkgfm.github_flavored_markdown_to_html((made.top / "models/digits/README.md").read_text())
    spans = {html.unescape(span).strip() for span in re.findall("<code.*?>(.*?)</code>", card, re.S)}
    assert {ABOUT, "MIT | <b>", "*hits*|<i>", "blind FP16", "(x - [127.5]) / [127.5]"} <= spans
    assert not re.search("<a |<em>|@|raw HTML", re.sub("<code.*?</code>", "", card, flags=re.S))
    assert "passed on 300 samples. The artifact's own bytes ran in an emulator, and not on a device" in card
    assert "passed on 16 seeded samples" in (made.top / "models/plain/README.md").read_text()


def test_another_checkout_gives_the_same_bytes_and_a_dirty_or_failing_one_says_so(made, tmp_path):
    git(tmp_path, "clone", "-q", made.project.root, "elsewhere")
    other, signed = Project(tmp_path / "elsewhere"), {"IRFORGE_SIGNING_KEY": str(made.key)}
    other.run("release", "version=1.4", env=signed)
    assert sha256(other / BUNDLE) == sha256(made.bundle)
    other.write("notes/new.md", "")
    other.append("models.toml", "# A remark")
    assert (
        "dirty, and the bundle says so. Not committed: models.toml, notes/new.md"
        in other.run("release", "version=2").text
    )
    assert verify(other / "cache/release/cam-2.tar.gz").release.dirty == ["models.toml", "notes/new.md"]
    other.edit("models.toml", "min = 0.9", "min = 0.999")
    assert "Nothing was released, as digits FP16 on MYRIAD failed" in other.run("release", "version=3", expect=1).text
    assert not (other / "cache/release/cam-3.tar.gz").exists()


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ([], "needs a version"),
        (["1.4"], "irforge release version=1.4"),
        (["version=../1"], "is not valid"),
        (["version=1", "signing_key=LICENSE"], "is no private key"),
    ],
)
def test_a_wrong_command_line_is_refused_before_any_build(made, given, said):
    run = made.project.run("release", *given, expect=3)
    assert said in run.text and not run.tasks


def test_verify_needs_no_project_and_names_what_is_changed_missing_or_added(made, project):
    public = made.key.with_suffix(".pub")
    assert "signed by" in project.run("verify", made.bundle, "--key", public, env=NO_TOOLCHAINS).stdout
    top = shutil.copytree(made.top, project / "copy")
    assert "To show who made it" in project.run("verify", top).stdout
    (top / BLOB).write_bytes(b"other")
    (top / "LICENSE").unlink()
    (top / "models/new\x1b[2J").symlink_to("digits")
    said = [line.split()[:2] for line in project.run("verify", top, expect=1).stdout.splitlines()[:-1]]
    assert said == [["added", "models/new?[2J"], ["changed", BLOB], ["missing", "LICENSE"]]
    assert [path.name for path in project.root.iterdir()] == ["copy"]


@pytest.mark.parametrize("name", ["provenance.json", "provenance.dsse.json", "SHA256SUMS"])
@pytest.mark.parametrize("what", ["changed", "missing"])
def test_the_bundles_own_records_are_checked_too(made, tmp_path, name, what):
    path = shutil.copytree(made.top, tmp_path / "copy") / name
    path.write_bytes(path.read_bytes() + b" ") if what == "changed" else path.unlink()
    assert [problem[:2] for problem in verify(path.parent).problems] == [(what, name)]


def test_only_the_key_shows_a_forgery_whose_hashes_agree(made, tmp_path):
    top, key = shutil.copytree(made.top, tmp_path / "copy"), signing.public_key(made.key.with_suffix(".pub"))

    def forge(name, content, *records):
        old = sha256(top / name)
        (top / name).write_bytes(content)
        for record in records:
            text = (top / record).read_bytes().replace(old.encode(), sha256(top / name).encode())
            forge(record, text, *["SHA256SUMS"] * (record != "SHA256SUMS"))

    forge(BLOB, b"forged", "provenance.json", "SHA256SUMS")
    assert ("changed", BLOB, "") in verify(top, key).problems
    other = write_key(tmp_path / "other.pem", ed25519.Ed25519PrivateKey.generate())
    ours, theirs = (signing.public_text(signing.signer(path)).encode() for path in (made.key, other))
    forge("provenance.json", (top / "provenance.json").read_bytes().replace(ours, theirs), "SHA256SUMS")
    forge(
        "provenance.dsse.json",
        signing.sign((top / "provenance.json").read_bytes(), signing.signer(other)),
        "SHA256SUMS",
    )
    assert verify(top).problems == [] and [problem.what for problem in verify(top, key).problems] == ["signature"]


@pytest.mark.tier("quick")
def test_keys_as_people_have_them(tmp_path, monkeypatch):
    ssh = write_key(tmp_path / "ssh.key", ed25519.Ed25519PrivateKey.generate(), serialization.PrivateFormat.OpenSSH)
    locked = write_key(tmp_path / "ec.pem", ec.generate_private_key(ec.SECP256R1()), password=b"open up")
    assert signing.signer(ssh).public_key == signing.public_key(ssh.with_suffix(".pub"))
    with pytest.raises(ConfigError, match="set IRFORGE_SIGNING_PASSWORD"):
        signing.signer(locked)
    monkeypatch.setenv("IRFORGE_SIGNING_PASSWORD", "open up")
    assert signing.signer(locked).public_key == signing.public_key(locked.with_suffix(".pub"))


def member(name, content=b"", **fields):
    info = tarfile.TarInfo(name)
    for field, value in ({"size": len(content)} | fields).items():
        setattr(info, field, value)
    return info.tobuf(tarfile.GNU_FORMAT) + content + bytes(-len(content) % 512)


def extended(made, path, *more):
    """The bundle, with more before the end of its tar."""
    raw = gzip.decompress(made.bundle.read_bytes())
    with tarfile.open(fileobj=io.BytesIO(raw)) as tar:
        tar.getmembers()
        path.write_bytes(gzip.compress(raw[: tar.offset], 1) + b"".join(more) + gzip.compress(bytes(1024)))
    return path


@pytest.mark.parametrize(
    ("more", "wanted"),
    [
        (member("../escaped", b"x"), ("added", "../escaped")),
        (member("cam-1.4/../../escaped", type=tarfile.DIRTYPE), ("added", "../../escaped")),
        (member("cam-1.4/link", type=tarfile.SYMTYPE, linkname=".."), ("added", "link")),
        (member("cam-1.4/LICENSE", b"LICENSE"), ("repeated", "LICENSE")),
        (b"?" * 512 + member("cam-1.4/hidden"), ("damaged", "odd.tar.gz")),
        (bytes(1024) + member("cam-1.4/hidden"), ("damaged", "odd.tar.gz")),
    ],
    ids=["climbs", "folder", "link", "twice", "bad header", "after the end"],
)
def test_an_odd_member_is_named_and_never_written(made, tmp_path, more, wanted):
    path = extended(made, tmp_path / "odd.tar.gz", gzip.compress(more))
    assert [problem[:2] for problem in verify(path).problems] == [wanted]
    assert list(tmp_path.iterdir()) == [path] and not (tmp_path.parent / "escaped").exists()


@pytest.mark.parametrize(
    ("name", "kind", "said"),
    [
        ("cam-1.4/large", tarfile.REGTYPE, "added  large"),
        ("cam-1.4/provenance.json", tarfile.REGTYPE, "larger than 32 MB"),
        ("header", tarfile.XHDTYPE, "a header in it is larger"),
        ("name", tarfile.GNUTYPE_LONGNAME, "a header in it is larger"),
    ],
)
def test_a_bundle_that_unpacks_to_more_than_the_memory_is_handled(made, project, name, kind, said):
    def limit():
        resource.setrlimit(resource.RLIMIT_DATA, (200 << 20, 200 << 20))

    head, zeros = gzip.compress(member(name, size=256 << 20, type=kind)), gzip.compress(bytes(1 << 20))
    path = extended(made, project / "large.tar.gz", head, zeros * 256)
    assert said in project.run("verify", path, expect=1, preexec_fn=limit).text


@pytest.mark.tier("quick")
@pytest.mark.parametrize(
    "content",
    [b"", b"<html>", gzip.compress(b"text"), gzip.compress(member("a") + bytes(1024))],
    ids=["empty", "page", "no tar", "another tar"],
)
def test_what_is_no_bundle_is_called_that(tmp_path, content):
    (tmp_path / "x.tar.gz").write_bytes(content)
    with pytest.raises(NoBundle, match=r"x\.tar\.gz (is no whole|has no provenance)"):
        verify(tmp_path / "x.tar.gz")


def test_records_whose_line_ends_were_converted_are_each_named(made, tmp_path):
    top = shutil.copytree(made.top, tmp_path / "copy", ignore=shutil.ignore_patterns("*.dsse.json"))
    for name in ("SHA256SUMS", "provenance.json"):
        (top / name).write_bytes((top / name).read_bytes().replace(b"\n", b"\r\n"))
    assert {own.name for own in verify(top).problems if own.what == "changed"} == {"SHA256SUMS", "provenance.json"}


def test_a_card_says_whether_accuracy_checker_had_its_data(project):
    checker_tasks.write(project.root, "classification")
    project.append("models.toml", "optional = true")

    def released():
        shutil.rmtree(project / "cache/release", ignore_errors=True)
        printed = project.run("release", "version=1").text
        with tarfile.open(next(project.root.glob("cache/release/*"))) as tar:
            [card] = [name for name in tar.getnames() if name.endswith("classification/README.md")]
            return printed, tar.extractfile(card).read().decode()

    printed, card = released()
    assert "| `top1` | 0.375 | 0.375 |" in card and "not measured" not in card and "No accuracy" not in printed
    shutil.rmtree(project / "data")
    printed, card = released()
    assert "seeded samples" in card and "accuracy was not measured" in card and "No accuracy was measured" in printed
