"""Projects in real git repositories."""

import os
import subprocess

import numpy as np
import onnx
from onnx import numpy_helper

from tests.project import Project, sha256

NO_TOOLCHAINS = {"IRFORGE_TOOLCHAINS": "/proc/nowhere"}
_PLAIN = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
_WHO = ("-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "protocol.file.allow=always")


def git(folder, *arguments):
    command = ["git", *_WHO, "-C", folder.root if isinstance(folder, Project) else folder]
    done = subprocess.run([*command, *arguments], env=os.environ | _PLAIN, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def commit(folder):
    """All that is there, in a new repository if need be."""
    git(folder, "init", "-q", "-b", "main")
    git(folder, "add", "-A")
    git(folder, "commit", "-q", "--allow-empty", "-m", "A change")
    return git(folder, "rev-parse", "HEAD")


def state(project):
    """Every file but the cache, git's own included, with its time."""
    files = (path for path in project.root.rglob("*") if path.is_file() and project / "cache" not in path.parents)
    return {path: (sha256(path), path.stat().st_mtime_ns) for path in files}


def worsen(path, noise=0.35, output=None):
    """Adds noise to the weights of an ONNX model, and may rename its output."""
    model, random = onnx.load(path), np.random.default_rng(0)
    for tensor in model.graph.initializer:
        if (array := numpy_helper.to_array(tensor)).dtype == np.float32:
            noisy = array + random.normal(0, array.std() * noise, array.shape)
            tensor.CopyFrom(numpy_helper.from_array(noisy.astype(np.float32), tensor.name))
    if output:
        model.graph.output[0].name = model.graph.node[-1].output[0] = output
    onnx.save(model, path)
