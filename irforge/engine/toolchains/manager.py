"""The toolchains of one run: what identifies each, and an environment for those that are needed."""

import contextlib
import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import IO

from irforge.base import platform
from irforge.base.errors import TaskError, Unavailable
from irforge.base.locks import open_lock
from irforge.base.once import Once
from irforge.engine.toolchains import table
from irforge.engine.toolchains.environment import Environment, Override

_FINGERPRINT = """
import importlib.metadata, sys
print(sys.version_info[:3], sorted(f"{d.metadata['Name']}=={d.version}" for d in importlib.metadata.distributions()))
"""


class Toolchains:
    def __init__(self, root: Path, overrides: Mapping[str, Override], tell: Callable[[str], None]) -> None:
        self._root = root
        self._overrides = overrides
        self.tell = tell
        self._identities = Once[str, str]()
        self._environments = Once[str, Environment](keep_errors=True)
        self._leases: list[IO[bytes]] = []

    def override(self, name: str) -> Override | None:
        """Return the user's interpreter for this toolchain, or for the one that it extends."""
        spec = table.find(name)
        return self._overrides.get(name) or (self._overrides.get(spec.base) if spec and spec.base else None)

    def base(self, name: str) -> str:
        """Return the toolchain whose interpreter runs this one."""
        return name if self.override(name) or not (spec := table.find(name)) else spec.base or name

    def identity(self, name: str) -> str:
        """Return the hash that stands for a toolchain in keys. This installs nothing."""
        if self.override(name) or not table.locked(name):
            return self._identities.get(name, lambda: self._fingerprint(name))
        return table.lock_digest(name)

    def environment(self, name: str) -> Environment:
        """Return a toolchain's environment, and install it if this is its first use on the machine."""
        return self._environments.get(name, lambda: self._prepare(name))

    def is_ready(self, name: str) -> bool:
        """Tell whether its environment can be had with no install."""
        return bool(self.override(name)) or not table.locked(name) or table.ready_marker(table.folder_of(name)).exists()

    def close(self) -> None:
        while self._leases:
            self._leases.pop().close()

    def _fingerprint(self, name: str) -> str:
        environment, override = self.environment(name), self.override(name)
        command = [environment.python, "-c", _FINGERPRINT]
        done = subprocess.run(command, env=environment.variables, capture_output=True, text=True, cwd="/")
        if done.returncode:
            raise Unavailable(f"{environment.python} does not run as Python 3.9 or later: {done.stderr[-300:].strip()}")
        return hashlib.sha256(f"{done.stdout}{override and sorted(override.env.items())}".encode()).hexdigest()[:16]

    def _prepare(self, name: str) -> Environment:
        if override := self.override(name):
            named = os.path.expanduser(override.python)
            python = shutil.which(str(self._root / named) if os.sep in named else named)
            if not python:
                raise Unavailable(f"There is no interpreter {override.python}. Correct python in [toolchains.{name}].")
            return Environment.existing(python, override.env)
        if (spec := table.find(name)) and spec.in_host:
            return Environment.existing(sys.executable, {})
        if not spec:
            raise Unavailable(f'Name an interpreter for the {name} toolchain: [toolchains.{name}] python = "…".')
        if problem := platform.toolchain_problem():
            raise TaskError(
                f"The {name} toolchain cannot be installed here: {problem}. Build in a Linux x86-64 container, "
                "or restore from a store that such a machine filled (remote=…)."
            )
        if spec.base:
            self.environment(spec.base)
        marker = table.ready_marker(self._lease(name))
        if not marker.exists():
            self._install(name)
        with contextlib.suppress(OSError):
            marker.touch()
        return Environment.managed(name)

    def _lease(self, name: str) -> Path:
        """Take the shared lock that keeps `irforge gc` from removing a toolchain in use."""
        import fcntl

        folder = table.folder_of(name)
        with contextlib.suppress(OSError):  # Read-only toolchains, baked into an image, need no lease.
            folder.parent.mkdir(parents=True, exist_ok=True)
            self._leases.append(open_lock(f"{folder}.use.lock"))
            fcntl.flock(self._leases[-1], fcntl.LOCK_SH)
        return folder

    def _install(self, name: str) -> None:
        from irforge.engine.toolchains.install import PROGRESS

        self.tell(f"Installing the {name} toolchain ({table.spec_of(name).purpose}), once for this machine")
        start = f"import sys; sys.path[:] = {sys.path!r}; from {__package__}.install import main; main({name!r})"
        output = []
        with subprocess.Popen(
            [sys.executable, "-c", start],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            start_new_session=True,
        ) as process:
            for line in process.stdout or ():
                if line.startswith(PROGRESS):
                    self.tell(f"  {name}: {line.removeprefix(PROGRESS).strip()}")
                else:
                    output.append(line)
            process.wait()
        if process.returncode:
            from irforge.base.redact import redact
            from irforge.converters.contracts import uncoloured

            last_lines = redact(uncoloured("".join(output[-6:])))
            raise TaskError(
                f"The {name} toolchain could not be installed in {table.home()}:\n{last_lines}"
                "It needs disk space, PyPI and conda-forge. For mirrors set PIP_INDEX_URL and IRFORGE_CONDA_CHANNEL; "
                f'with no network, name an interpreter: [toolchains.{name}] python = "…".'
            )
