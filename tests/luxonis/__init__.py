"""DepthAI 3 and luxonis-ml, in a Python of their own: the tests' own has DepthAI 2, and another fsspec."""

import json
import os
import subprocess
import sys
from pathlib import Path

import filelock
import uv

from irforge.engine.toolchains import table

PACKAGES = ("depthai==3.12.0", "luxonis-ml==0.10.2", "bsdiff4==1.3.2", "numpy")
QUIET = {"DEPTHAI_TELEMETRY": "0", "DEPTHAI_DISABLE_CRASHDUMP_COLLECTION": "1", "DEPTHAI_LEVEL": "error"}


def python():
    prefix = table.home().with_name("test-tools") / "luxonis"
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(f"{prefix}.lock"):
        if not (prefix / "ready").exists() or (prefix / "ready").read_text() != str(PACKAGES):
            mirror = {"UV_DEFAULT_INDEX": index} if (index := os.environ.get("PIP_INDEX_URL")) else {}
            for command in (
                ["venv", "--clear", "--python", sys.executable, prefix],
                ["pip", "install", "--python", prefix, *PACKAGES],
            ):
                subprocess.run([uv.find_uv_bin(), "--quiet", *command], check=True, env=mirror | dict(os.environ))
            (prefix / "ready").write_text(str(PACKAGES))
    return prefix / "bin/python"


def ask(question, *arguments, timeout=120):
    """Calls a function of checks.py there. None of them opens or looks for a device."""
    command = [python(), Path(__file__).with_name("checks.py"), question, *arguments]
    done = subprocess.run(command, env=os.environ | QUIET, capture_output=True, text=True, timeout=timeout)
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]
    return json.loads(done.stdout.splitlines()[-1])
