"""Resolve the toolchains again and rewrite irforge/engine/toolchains/locks/.

Usage: python scripts/lock_toolchains.py [--keep] [NAME...]

With --keep, every pin that still fits stays as it is, so that a new wheel is the only change.
A changed lock changes the key of every action that uses it, so users rebuild what that toolchain made.
The locks hold names, versions and hashes, and no URL, so that they work behind any mirror.
"""

import asyncio
import json
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import rattler
import uv

from irforge.engine.toolchains.table import LOCKS, SPECS

GLIBC = "2.28"


def lock_conda(name: str) -> None:
    spec = SPECS[name]
    system = {"__win": "10"} if spec.platform == "win-64" else {"__unix": "0", "__linux": "4.18", "__glibc": GLIBC}
    virtual = [
        rattler.GenericVirtualPackage(rattler.PackageName(key), rattler.Version(value), rattler.BuildString("0"))
        for key, value in system.items()
    ]
    solving = rattler.solve(["conda-forge"], spec.conda, platforms=[spec.platform, "noarch"], virtual_packages=virtual)
    rows = [
        json.dumps({"subdir": record.subdir, "file": record.file_name, "sha256": record.sha256.hex()})
        for record in sorted(asyncio.run(solving), key=lambda record: record.file_name)
    ]
    (LOCKS / f"{name}.json").write_text("[\n" + ",\n".join(rows) + "\n]\n")


def lock_wheels(name: str, *, keep: bool) -> None:
    spec = SPECS[name]
    python = SPECS[spec.base or name].conda[0].removeprefix("python=")
    platform = "windows" if spec.platform == "win-64" else f"x86_64-manylinux_{GLIBC.replace('.', '_')}"
    command = [uv.find_uv_bin(), "pip", "compile", "-", "--quiet", "--no-config", "--generate-hashes", "--no-header"]
    command += ["--no-annotate", "--only-binary=:all:", "--python-version", python, "--python-platform", platform]
    # Without the telemetry package OpenVINO's tools use their own stub, which sends nothing.
    left_out = ["openvino-telemetry"]
    with tempfile.TemporaryDirectory() as scratch:
        if spec.base:
            pins = re.findall(r"^(\S+==\S+)", (LOCKS / f"{spec.base}.txt").read_text(), re.MULTILINE)
            constraints = Path(scratch, "base.txt")
            constraints.write_text("\n".join(pins))
            command += ["--constraint", str(constraints)]
            left_out += [pin.split("==")[0] for pin in pins]
        if spec.supplied:
            excluded = Path(scratch, "supplied.txt")
            excluded.write_text("\n".join(spec.supplied))
            command += ["--excludes", str(excluded)]
        output = Path(scratch, "lock.txt")
        if keep:  # uv prefers the versions that it finds in its output file.
            shutil.copy(LOCKS / f"{name}.txt", output)
        command += [f"--no-emit-package={package}" for package in left_out]
        subprocess.run([*command, "--output-file", str(output)], input="\n".join(spec.wheels), text=True, check=True)
        text = output.read_text()
    (LOCKS / f"{name}.txt").write_text("".join(f"{line}\n" for line in text.splitlines() if line and line[0] != "#"))


if __name__ == "__main__":
    keep = "--keep" in sys.argv
    for toolchain in [word for word in sys.argv[1:] if word != "--keep"] or SPECS:
        if SPECS[toolchain].conda and not keep:
            lock_conda(toolchain)
        lock_wheels(toolchain, keep=keep)
        print("locked", toolchain)
