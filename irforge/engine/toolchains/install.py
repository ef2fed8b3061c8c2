"""Builds one toolchain from its lock: `python install.py NAME`.

It is a process of its own so that it holds the install lock for exactly as long as anything writes to the folder,
and it stops, with its children, when its standard input closes.
"""

import asyncio
import json
import os
import shutil
import signal
import subprocess
import sys
import threading
from pathlib import Path

import filelock

from irforge.base.platform import NATIVE, PLATFORMS
from irforge.engine.toolchains import slim
from irforge.engine.toolchains.environment import Environment
from irforge.engine.toolchains.table import folder_of, home, ready_marker, spec_of

PROGRESS = "irforge: "


def _downloads(folder: Path) -> Path:
    """Return the folder of its downloads, which stay until it is whole so that an interrupted install can go on."""
    return home() / "downloads" / folder.name


def channel() -> str:
    return os.environ.get("IRFORGE_CONDA_CHANNEL", "conda-forge")


def uv_variables() -> dict[str, str]:
    mirror = {"UV_DEFAULT_INDEX": index} if (index := os.environ.get("PIP_INDEX_URL")) else {}
    # A company's authority is often only in the system's store, and a small container may have no store at all.
    return mirror | {"UV_TLS_CA_STORE": "system,bundled"} | dict(os.environ)


def install_conda(packages: list[dict[str, str]], prefix: Path, platform: str = NATIVE) -> None:
    import rattler

    address = rattler.Channel(channel()).base_url.rstrip("/")
    records = []
    for package in packages:
        name, version, build = package["file"].removesuffix(".conda").removesuffix(".tar.bz2").rsplit("-", 2)
        record = rattler.PackageRecord(
            name, version, rattler.BuildString(build), 0, package["subdir"], sha256=bytes.fromhex(package["sha256"])
        )
        url = f"{address}/{package['subdir']}/{package['file']}"
        records.append(rattler.RepoDataRecord(record, package["file"], url, address))
    asyncio.run(
        rattler.install(
            records,
            prefix,
            cache_dir=_downloads(prefix) / "conda",
            platform=rattler.Subdir(platform),
            show_progress=False,
            client=rattler.Client.default_client(),
        )
    )


def _install_wheels(name: str, folder: Path, python: str) -> None:
    import uv

    spec = spec_of(name)
    command = [uv.find_uv_bin(), "pip", "install", "--require-hashes", "--no-deps", "--only-binary=:all:"]
    command += ["--requirements", str(spec.lock(".txt")), "--cache-dir", str(_downloads(folder) / "wheels")]
    command += ["--link-mode", "hardlink"]  # Whatever the user prefers, as the cache does not stay.
    if spec.platform != NATIVE:
        command += ["--python", sys.executable, "--target", str(folder / "Lib" / "site-packages")]
        command += ["--python-platform", PLATFORMS[spec.platform].wheels]
        command += ["--python-version", spec.conda[0].removeprefix("python=")]
    else:
        command += ["--python", python, *(["--target", str(folder)] if spec.base else [])]
    subprocess.run(command, check=True, cwd=home(), env=uv_variables(), stdin=subprocess.DEVNULL)


def _install(name: str) -> None:
    spec, folder = spec_of(name), folder_of(name)
    shutil.rmtree(folder, ignore_errors=True)
    if spec.conda:
        packages = json.loads(spec.lock(".json").read_text("utf-8"))
        print(f"{PROGRESS}fetching {len(packages)} conda-forge packages", flush=True)
        install_conda(packages, folder, spec.platform)
    environment = Environment.managed(name)
    print(f"{PROGRESS}fetching wheels", flush=True)
    _install_wheels(name, folder, environment.python)
    shutil.rmtree(_downloads(folder), ignore_errors=True)
    if spec.platform == NATIVE:
        slim.remove(folder, (*slim.UNUSED, *spec.unused))
        slim.share(folder, [other for other in home().glob("*-*/") if ready_marker(other).exists()])
    if spec.check:
        print(f"{PROGRESS}checking", flush=True)
        check = f"import sys; sys.path += {list(environment.paths)!r}; {spec.check}"
        command = [environment.python, "-c", check]
        subprocess.run(command, check=True, cwd=folder, env=environment.variables, stdin=subprocess.DEVNULL)
    ready_marker(folder).touch()


def _stop_with_parent() -> None:
    os.read(0, 1)
    os.killpg(0, signal.SIGKILL)


def main(name: str) -> None:
    threading.Thread(target=_stop_with_parent, daemon=True).start()
    status = 0
    try:
        with filelock.FileLock(f"{folder_of(name)}.install.lock"):
            if not ready_marker(folder_of(name)).exists():
                _install(name)
    except subprocess.CalledProcessError:
        status = 1  # The tool has said why.
    except Exception as error:
        print(error, flush=True)
        status = 1
    os._exit(status)  # rattler's threads can crash an orderly shutdown of the interpreter.
