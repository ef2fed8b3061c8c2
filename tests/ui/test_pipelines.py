"""The examples for CI services: their form, and their scripts on real clones. `pip`, `gh` and GitLab are stand-ins."""

import http.server
import os
import re
import shutil
import subprocess
import sys
import threading
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import parse_qs

import pytest
import yaml
from cryptography.hazmat.primitives.asymmetric import ed25519

from irforge.run.release import signing
from irforge.run.release.verifying import verify
from tests.keys import write_key
from tests.project import ROOT, Project
from tests.repositories import commit, git, worsen

pytestmark = [pytest.mark.tier("rest"), pytest.mark.xdist_group("pipelines")]

GITHUB, GITLAB = (ROOT / "docs/examples" / name for name in ("github-actions.yml", "gitlab-ci.yml"))
MANIFEST = """
[release]
name = "cam"
[models.digits]
onnx_model = "models/digits.onnx"
converter = "ovc"
mo_params = { mean_values = [127.5], scale_values = [127.5] }
validate.data = "models/digits-images.npy"
validate.annotation = "models/digits-classes.npy"
validate.metrics = [{ type = "accuracy", min = 0.9 }]
"""


@pytest.fixture(scope="module")
def team(tmp_path_factory):
    """v1.4 is main. `worse` loses accuracy, and `merged` is what GitHub checks out for it."""
    folder = tmp_path_factory.mktemp("pipelines")
    origin = Project(folder / "origin").with_examples().manifest(MANIFEST)
    key = write_key(folder / "key.pem", ed25519.Ed25519PrivateKey.generate())
    shutil.copy(key.with_suffix(".pub"), origin / "release.pub")
    origin.write(".gitignore", "cache\n")
    origin.run(f"remote={folder}/store")
    base = commit(origin)
    git(origin, "tag", "v1.4")
    git(origin, "switch", "-qc", "worse")
    worsen(origin / "models/digits.onnx")
    origin.run(f"remote={folder}/store")
    commit(origin)
    git(origin, "switch", "-qc", "merged", "main")
    git(origin, "merge", "-q", "--no-ff", "-m", "Merge", "worse")
    tools = Project(folder / "bin")
    tools.write("pip", "#!/bin/sh\n").chmod(0o755)
    tools.write("gh", '#!/bin/sh\nprintf "%s\\n" "$@" > gh.txt\n').chmod(0o755)
    path = os.pathsep.join([str(tools.root), str(Path(sys.executable).parent), os.environ["PATH"]])
    return SimpleNamespace(origin=origin, base=base, key=key, store=str(folder / "store"), path=path)


def checked_out(team, folder, name, depth=1):
    git(folder, "clone", "-q", f"--depth={depth}", "-b", name, team.origin.root.as_uri(), name)
    return folder / name


def shell(team, folder, script, variables):
    variables = os.environ | {"PATH": team.path, "no_proxy": "127.0.0.1"} | variables
    return subprocess.run(["bash", "-e", "-c", script], cwd=folder, env=variables).returncode


def assert_released(team, bundle):
    found = verify(bundle, signing.public_key(team.key.with_suffix(".pub")))
    assert (found.problems, found.release.version, found.release.commit) == ([], "1.4", team.base)
    assert not found.release.dirty


@pytest.mark.tier("quick")
def test_the_gitlab_example_fits_gitlabs_schema():
    command = [sys.executable, "-m", "check_jsonschema", "--builtin-schema", "vendor.gitlab-ci", GITLAB]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_github_example_comments_on_a_regression_and_publishes_a_tag(team, tmp_path):
    jobs = yaml.safe_load(GITHUB.read_text())["jobs"]
    known = {
        "vars.IRFORGE_REMOTE": team.store,
        "secrets.SIGNING_KEY": team.key.read_text(),
        "github.event.pull_request.number": "7",
    }

    def run(job, folder, **variables):
        def given(step):
            pairs = step.get("env", {}).items()
            return {key: re.sub(r"\$\{\{ (.*) }}", lambda name: known.get(name[1], ""), own) for key, own in pairs}

        return [
            shell(team, folder, step["run"], variables | given(step)) for step in jobs[job]["steps"] if "run" in step
        ]

    clone = checked_out(team, tmp_path, "merged", jobs["review"]["steps"][0]["with"]["fetch-depth"])
    assert run("review", clone, GITHUB_STEP_SUMMARY=str(tmp_path / "summary")) == [0, 1]
    (artifact := tmp_path / "artifact").mkdir()
    for path in clone.glob(jobs["review"]["steps"][-1]["with"]["path"]):
        shutil.copy(path, artifact)
    assert run("comment", artifact) == [0]
    *command, body = (artifact / "gh.txt").read_text().split()[:5]
    assert command == ["pr", "comment", "7", "--body-file"]
    assert "1 artifact regressed" in (artifact / body).read_text() == (tmp_path / "summary").read_text()

    clone = checked_out(team, tmp_path, "v1.4")
    assert not any(run("release", clone, GITHUB_REF_NAME="v1.4", RUNNER_TEMP=str(tmp_path)))
    assert_released(team, clone / (clone / "gh.txt").read_text().split()[3])


@pytest.fixture
def gitlab():
    received = {}

    class Handler(http.server.BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_POST(self):
            received[self.path] = self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(201)
            self.send_header("Content-Length", "0")
            self.end_headers()

        do_PUT = do_POST

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield SimpleNamespace(address=f"http://127.0.0.1:{server.server_port}", received=received)
        server.shutdown()


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_the_gitlab_example_comments_on_a_regression_and_publishes_a_tag(team, tmp_path, gitlab):
    pipeline = yaml.safe_load(GITLAB.read_text())
    shared = pipeline["variables"] | {"IRFORGE_REMOTE": team.store, "CI_API_V4_URL": gitlab.address}

    def run(job, folder, **variables):
        scripts = pipeline["default"]["before_script"] + pipeline[job]["script"], pipeline[job].get("after_script", [])
        codes = [shell(team, folder, "\n".join(lines), shared | variables) for lines in scripts]
        assert all((folder / path).exists() for path in pipeline[job]["artifacts"]["paths"])
        return codes

    request = {"DIFF_BASE_SHA": team.base, "PROJECT_ID": "3", "IID": "7"}
    request = {f"CI_MERGE_REQUEST_{name}": value for name, value in request.items()}
    assert run("review", checked_out(team, tmp_path, "worse"), COMMENT_TOKEN="test", **request) == [1, 0]
    (body,) = parse_qs(gitlab.received["/projects/3/merge_requests/7/notes"].decode())["body"]
    assert "1 artifact regressed" in body

    tag = {"CI_COMMIT_TAG": "v1.4", "CI_PROJECT_ID": "3", "IRFORGE_SIGNING_KEY": str(team.key)}
    assert run("release", checked_out(team, tmp_path, "v1.4"), **tag) == [0, 0]
    sent = gitlab.received["/projects/3/packages/generic/models/1.4/cam-1.4.tar.gz"]
    assert_released(team, Project(tmp_path).write("sent.tar.gz", sent))
