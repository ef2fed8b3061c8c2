"""A release holds no key, replaces no other, and has nothing unchecked that the manifest does not excuse."""

import base64
import csv
import json
import shutil
import subprocess
import tarfile

import pytest
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, padding, rsa
from securesystemslib.dsse import Envelope
from securesystemslib.signer import CryptoSigner

from irforge.run.release import signing
from irforge.run.release.verifying import verify
from tests import networks, servers
from tests.keys import write_key
from tests.project import Project, sha256
from tests.repositories import commit

pytestmark = pytest.mark.tier("rest")

MANIFEST = '[release]\nname = "cam"\nfiles = ["deploy"]\n[models.m]\nonnx_model = "m.onnx"\n'
BUNDLE, ENVELOPE = "cache/release/cam-1.tar.gz", "provenance.dsse.json"
KEYS = {
    "ed25519": ed25519.Ed25519PrivateKey.generate(),
    "p256": ec.generate_private_key(ec.SECP256R1()),
    "rsa": rsa.generate_private_key(65537, 2048),
}


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("safe-release") / "project").manifest(MANIFEST)
    networks.convnet(project / "m.onnx")
    project.write("deploy/README.md", "Keep -----BEGIN PRIVATE KEY----- files elsewhere.")
    for name, key in KEYS.items():
        write_key(project / f"{name}.pem", key)
    shutil.copy(project / "rsa.pub", project / "deploy")
    project.run()
    return project


@pytest.fixture
def built(template, tmp_path):
    return Project(shutil.copytree(template.root, tmp_path / "project"))


def unpacked(project, *variables):
    project.run("release", "version=1", *variables)
    shutil.unpack_archive(project / BUNDLE, project / "unpacked", filter="data")
    return project / "unpacked/cam-1"


def rewrite(top, name, content):
    """Changes a record, and its checksum too."""
    old = sha256(top / name)
    (top / name).write_bytes(content)
    (top / "SHA256SUMS").write_text((top / "SHA256SUMS").read_text().replace(old, sha256(top / name)))


def test_no_private_key_is_packed(built):
    pem, forms = (built / "ed25519.pem").read_text(), serialization.PrivateFormat
    locked = serialization.BestAvailableEncryption(b"password")
    kinds = {
        "key.pem": pem.encode(),
        "account.json": json.dumps({"private_key": pem}).encode(),
        "windows.txt": pem.encode("utf-16"),
        "secret.yaml": b"tls.key: " + base64.encodebytes(pem.encode()),
        "key.jwk": json.dumps({"crv": "Ed25519", "d": "A" * 43, "kty": "OKP"}).encode(),
        "id_rsa": KEYS["rsa"].private_bytes(serialization.Encoding.PEM, forms.OpenSSH, serialization.NoEncryption()),
        "old.txt": KEYS["rsa"].private_bytes(serialization.Encoding.PEM, forms.TraditionalOpenSSL, locked),
        "key.bin": KEYS["p256"].private_bytes(serialization.Encoding.DER, forms.PKCS8, locked),
    }
    for name, content in kinds.items():
        path = built.write(f"deploy/{name}", content)
        signed = ["signing_key=deploy/key.pem"] * (name == "key.pem")
        assert f"deploy/{name} holds a private key" in built.run("release", "version=1", *signed, expect=1).text
        assert not (built / BUNDLE).exists()
        path.unlink()


def test_a_version_keeps_its_bytes_unless_forced(built):
    built.run("release", "version=1", "signing_key=p256.pem")
    first = sha256(built / BUNDLE)
    built.run("release", "version=1", "signing_key=p256.pem")
    assert "force=1" in built.run("release", "version=1", expect=1).text
    built.write("deploy/news.md", "news")
    assert "other content" in built.run("release", "version=1", "signing_key=p256.pem", expect=1).text
    assert sha256(built / BUNDLE) == first
    built.run("release", "version=1", "force=1")
    assert sha256(built / BUNDLE) != first
    mine = built.write("cache/release/cam-2.tar.gz", "mine")
    assert "is no bundle" in built.run("release", "version=2", "force=1", expect=1).text and mine.read_text() == "mine"


@pytest.mark.parametrize("kind", KEYS)
def test_a_signature_is_checked_with_no_key_given(built, kind):
    top = unpacked(built, f"signing_key={kind}.pem")
    assert json.loads(built.run("verify", top, "--json").stdout)["signature"] == "intact"
    envelope = json.loads((top / ENVELOPE).read_text())
    good = base64.b64decode(envelope["signatures"][0]["sig"])
    for wrong in (bytes(len(good)), good[:-1] + bytes([good[-1] ^ 1])):
        envelope["signatures"][0]["sig"] = base64.b64encode(wrong).decode()
        rewrite(top, ENVELOPE, json.dumps(envelope).encode())
        assert [problem.what for problem in verify(top).problems] == ["signature"]
    (top / ENVELOPE).unlink()
    sums = (top / "SHA256SUMS").read_text().splitlines(keepends=True)
    (top / "SHA256SUMS").write_text("".join(line for line in sums if ENVELOPE not in line))
    assert [problem[:2] for problem in verify(top).problems] == [("missing", ENVELOPE)]


def test_rsa_signs_as_cosign_expects_and_an_earlier_signature_still_verifies(built):
    top, key = unpacked(built), signing.public_key(built / "rsa.pub")
    provenance = (top / "provenance.json").read_bytes()
    envelope = Envelope.from_dict(json.loads(signing.sign(provenance, signing.signer(built / "rsa.pem"))))
    (signature,) = envelope.signatures.values()
    KEYS["rsa"].public_key().verify(
        bytes.fromhex(signature.signature), envelope.pae(), padding.PKCS1v15(), hashes.SHA256()
    )

    (top / ENVELOPE).write_bytes(signing.sign(provenance, CryptoSigner(KEYS["rsa"])))  # PSS, with no key stated.
    sums = [*(top / "SHA256SUMS").read_text().splitlines(keepends=True), f"{sha256(top / ENVELOPE)}  {ENVELOPE}\n"]
    (top / "SHA256SUMS").write_text("".join(sorted(sums, key=lambda line: line[66:])))
    assert verify(top, key).problems == verify(top).problems == []
    zeroed = json.loads((top / ENVELOPE).read_text())
    zeroed["signatures"][0]["sig"] = base64.b64encode(bytes(256)).decode()
    rewrite(top, ENVELOPE, json.dumps(zeroed).encode())
    assert [problem.what for problem in verify(top).problems] == ["signature"]


@pytest.mark.slow
@pytest.mark.parametrize("kind", KEYS)
def test_cosign_verifies_each_kind_of_key(built, kind):
    if subprocess.run("unshare -rn true", shell=True, capture_output=True).returncode:
        pytest.skip("needs user namespaces, to keep cosign off the network")
    top, cosign = unpacked(built, f"signing_key={kind}.pem"), servers.conda_program("cosign", "cosign")
    options = ["--key", built / f"{kind}.pub", "--signature", top / ENVELOPE, "--type", "slsaprovenance1"]
    command = [
        "unshare",
        "-rn",
        cosign,
        "verify-blob-attestation",
        *options,
        "--insecure-ignore-tlog",
        top / "README.md",
    ]
    done = subprocess.run(command, capture_output=True, text=True, env={"HOME": built.root, "PATH": "/usr/bin"})
    assert done.returncode == 0, done.stderr


def test_a_note_lasts_as_long_as_its_result(built, tmp_path):
    built.manifest(f'{MANIFEST}targets = ["MYRIAD"]\nallow_reshape_input = true')
    note = "allow_reshape_input does not apply"
    assert note in built.run("remote=../remote").text
    again = built.run("remote=../remote")
    assert again.statuses == {"up-to-date"} and note in again.text
    fresh = built.copy(tmp_path / "fresh")
    restored = fresh.run("remote=../remote")
    assert restored.statuses == {"restored"} and note in restored.text
    for project in (built, fresh):
        assert note in (project / "cache/reports/summary.md").read_text()
        assert note in (unpacked(project, "remote=../remote") / "models/m/README.md").read_text()


def test_a_layers_name_stays_text_in_the_profile(project):
    nodes = [networks.node("Conv", ["x", "w"], ["=cmd()"], "=cmd()")]
    networks.save(project / "m.onnx", nodes, {"x": [1, 1, 4, 4]}, ["=cmd()"], {"w": [[[[2.0]]]]})
    run = project.manifest('[models.m]\nonnx_model = "m.onnx"\ndevice_config.PERF_COUNT = "YES"').run()
    with open(project / run.task("validate")["outputs"][0]) as file:
        cells = [cell for row in csv.reader(file) for cell in row]
    assert any(cell.startswith("'=cmd()") for cell in cells) and not any(cell.startswith("=") for cell in cells)


def test_a_bundle_takes_nothing_of_the_cache_and_sees_a_changed_source_beside_outputs(built):
    built.manifest(f'{MANIFEST}[build]\ncache_dir = "deploy/cache"\ncompiled_model_dir = "."')
    commit(built)
    networks.convnet(built / "m.onnx", seed=1)
    assert "Not committed: m.onnx." in built.run("release", "version=1").text
    with tarfile.open(built / "deploy" / BUNDLE) as bundle:
        assert not [name for name in bundle.getnames() if "cache" in name]


def test_an_artifact_that_was_not_checked_stops_a_release(built):
    built.append("models.toml", '[models.ignored]\nextends = "m"')
    built.run("ignore", "validate:ignored:FP16:CPU")
    assert "doit forget" in built.run("release", "version=1", expect=1).text and not (built / BUNDLE).exists()
    built.run("forget")
    built.manifest(f'{MANIFEST}[models.blob]\nmodel = "m.blob"\ntargets = ["CPU"]')
    shutil.copy(
        built / built.run("compile", "model=m", "target=MYRIAD").task("compile")["outputs"][0], built / "m.blob"
    )
    assert "Nothing was released, as blob FP16 on CPU" in built.run("release", "version=1", expect=1).text
    built.edit("models.toml", '["CPU"]', '[{ name = "CPU", optional = true }]')
    assert "`blob FP16 CPU`" in (unpacked(built) / "README.md").read_text().partition("## Left out")[2]


def test_an_artifact_without_evidence_is_packed_only_if_the_manifest_says_so(built):
    networks.convnet(built / "m.onnx", gains=(1, 1, float("nan")))
    assert "Nothing was released" in built.run("release", "version=1", expect=1).text
    built.append("models.toml", 'validate.evidence = "none"')
    top = unpacked(built)
    assert "**It was not checked**" in (top / "models/m/README.md").read_text()
    assert "**not checked**" in (top / "README.md").read_text() and verify(top).problems == []
    assert json.loads((top / "models/m/FP16/CPU/m.json").read_text())["validation"]["passed"] is None
