"""The space that toolchains take."""

import subprocess
from pathlib import Path

from benchmarks.harness import ROOT, irforge
from tests.project import Project


def toolchain_size(folder: Path) -> None:
    """It downloads them afresh. The figure has their bytecode, and all else that the folder keeps."""
    project = Project(folder / "project").with_examples().manifest((ROOT / "models.toml").read_text())
    irforge(project.root, IRFORGE_TOOLCHAINS=str(folder / "tools"))
    size = int(subprocess.check_output(["du", "-sm", folder / "tools"]).split()[0])
    print(f"| Toolchains after the example project | {size} MiB | | | |", flush=True)
