"""Finds or installs the irforge to examine."""

import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.harness import ROOT, call


def executable(against: str | None, folder: Path) -> tuple[Path, Path]:
    """The program, and the folder for its projects. `against` is a git revision, or the path of a program."""
    if against is None:
        return Path(sys.executable).with_name("irforge"), folder / "here"
    if Path(against).is_file():
        return Path(against).absolute(), folder / "other"
    command = ["git", "rev-parse", "--verify", "--quiet", "--short=7", f"{against}^{{commit}}"]
    if not (commit := subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout.strip()):
        raise SystemExit(f"{against} is neither a revision nor a program.")
    venv = folder / commit / "venv"
    if not (venv / "bin/irforge").exists():
        print(f"Installing {commit}", file=sys.stderr, flush=True)
        with tempfile.TemporaryDirectory() as scratch:
            archive = Path(scratch) / "irforge.tar.gz"
            call(["git", "archive", "--prefix=irforge/", "--output", archive, commit], ROOT)
            call([sys.executable, "-m", "venv", venv], ROOT)
            call([venv / "bin/pip", "install", "--quiet", archive], Path(scratch))
    return venv / "bin/irforge", folder / commit
