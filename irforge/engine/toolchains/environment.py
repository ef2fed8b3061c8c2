"""How to start a toolchain's interpreter."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple, Protocol, Self

from irforge.engine.toolchains.table import folder_of, spec_of

# A worker inherits only what finds drivers and devices. Credentials and Python settings stay behind.
_INHERITED = ("PATH", "HOME", "USER", "TMPDIR", "LD_LIBRARY_PATH", "XDG_RUNTIME_DIR")
_INHERITED_PREFIXES = ("OPENBLAS_", "OCL_", "OPENCL_", "ZE_", "NVIDIA_", "CUDA_")
FIXED = {
    "PYTHONHASHSEED": "0",  # Model Optimizer's layer names vary with it.
    "PYTHONNOUSERSITE": "1",
    "PYTHONUTF8": "1",
    "PYTHONUNBUFFERED": "1",
    "LC_ALL": "C.UTF-8",
    "TF_CPP_MIN_LOG_LEVEL": "2",
    "OPENBLAS_NUM_THREADS": "1",  # Actions run side by side, and idle BLAS threads spin.
    "ORT_DISABLE_TELEMETRY": "1",
}


def _variables() -> dict[str, str]:
    return {k: v for k, v in os.environ.items() if k in _INHERITED or k.startswith(_INHERITED_PREFIXES)} | FIXED


class Override(Protocol):
    """An interpreter that the user names in place of a locked toolchain."""

    python: str
    env: dict[str, str]


class Environment(NamedTuple):
    python: str
    variables: dict[str, str]
    paths: tuple[str, ...] = ()
    """The folders of add-on wheels, to append to `sys.path`."""

    @classmethod
    def managed(cls, name: str) -> Self:
        base = spec_of(name).base
        prefix = folder_of(base or name)
        variables = _variables()
        for key, folder in (("PATH", "bin"), ("LD_LIBRARY_PATH", "lib")):
            variables[key] = os.pathsep.join(filter(None, [str(prefix / folder), variables.get(key)]))
        return cls(str(prefix / "bin" / "python"), variables, (str(folder_of(name)),) if base else ())

    @classmethod
    def existing(cls, python: str, extra: Mapping[str, str]) -> Self:
        variables = _variables()
        variables["PATH"] = os.pathsep.join([str(Path(python).parent), variables.get("PATH", os.defpath)])
        return cls(python, variables | dict(extra))
