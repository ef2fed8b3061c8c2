"""Shows toolchains and devices, and how to get what is missing. It installs nothing unless asked to."""

import platform
import subprocess

from irforge.base.errors import ConfigError, TaskError, suggest
from irforge.base.version import __version__
from irforge.engine import hosts, sandbox
from irforge.engine.toolchains import table
from irforge.engine.toolchains.manager import Toolchains, platform_problem
from irforge.rules.catalogue import CATALOGUE
from irforge.spec.manifest.load import Manifest
from irforge.spec.settings import Settings
from irforge.ui.commands import Parser


def _health(toolchains: Toolchains, name: str) -> str | None:
    """What is wrong with a toolchain that is there, if anything."""
    try:
        environment = toolchains.environment(name)
        check = table.SPECS[name].check if name in table.SPECS and not toolchains.override(name) else "import numpy"
        if check:
            code = f"import sys; sys.path += {list(environment.paths)!r}; {check}"
            done = subprocess.run(
                [environment.python, "-c", code], env=environment.variables, cwd="/", capture_output=True
            )
            return (
                done.stderr.decode(errors="replace").strip().rpartition("\n")[2] or "no output"
                if done.returncode
                else None
            )
    except (TaskError, OSError) as error:
        return str(error)
    return None


def _toolchain(toolchains: Toolchains, name: str) -> tuple[str, str]:
    override = toolchains.override(name)
    if not override and not table.ready_marker(table.folder_of(name)).exists():
        later = "cannot be installed here" if platform_problem() else "installs itself on first use"
        return "absent", f"{table.SPECS[name].purpose}; {later}"
    if problem := _health(toolchains, name):
        return "BROKEN", problem if override else f"{problem}. Delete {table.folder_of(name)}; it is made again."
    return "ready", override.python if override else ", ".join(map(" ".join, table.locked_versions(name).items()))


def _devices(toolchains: Toolchains) -> dict[str, tuple[str, str]]:
    cpu, sticks, gpu, npu = (hosts.facts(kind) for kind in ("CPU", "MYRIAD", "GPU", "NPU"))
    compiler = "the driver's compiler" if npu["compiler"] else "Wine" if npu["wine"] else None
    return {
        "CPU": ("ready", f"{cpu['model']}, {cpu['cores']} cores"),
        "MYRIAD": ("ready", ", ".join(f"MYRIAD.{port}" for port in sticks["sticks"]))
        if sticks["sticks"]
        else ("emulated", "blobs compile and run with no device; attach a stick or an OAK camera to validate on it"),
        **({"OAK": ("attached", ", ".join(sticks["cameras"]))} if "cameras" in sticks else {}),
        **({"OAK in use": ("busy", ", ".join(sticks["busy"]))} if "busy" in sticks else {}),
        "GPU": ("driver", ", ".join(gpu["drivers"]))
        if gpu["drivers"]
        else ("absent", "install an OpenCL driver (for Intel: intel-opencl-icd)"),
        "NPU": ("ready", ", ".join(npu["cards"]))
        if npu["cards"]
        else ("proxy", f"compiles with {compiler}")
        if compiler
        else ("absent", "install Intel's NPU driver, or Wine to compile with the Windows wheel"),
        "ORT": ("ready", "on the CPU; for other providers name an interpreter in [toolchains.ort]"),
        "TIDL": ("emulated", "host emulation")
        if toolchains.override("tidl")
        else ("absent", "install TI's edgeai-tidl-tools, and name its interpreter in [toolchains.tidl]"),
        "HDDL, FPGA": (
            "manual",
            "install OpenVINO's archive (2022.3, 2020.3), and give its folder as the target's archive",
        ),
    }


def main(arguments: list[str], settings: Settings) -> int:
    parser = Parser("doctor", __doc__)
    parser.add_argument("--install", nargs="+", default=[], metavar="NAME", help="install these toolchains now")
    wanted = parser.parse_args(arguments).install
    if unknown := [name for name in wanted if name not in table.SPECS]:
        raise ConfigError(f'There is no toolchain "{unknown[0]}". {suggest(unknown[0], table.SPECS)}')
    manifest = Manifest(settings.manifest, CATALOGUE) if settings.manifest.exists() else None
    overrides = manifest.toolchains if manifest else {}
    toolchains = Toolchains(settings.manifest.absolute().parent, overrides, print)
    for name in wanted:
        toolchains.environment(name)
    if wanted:
        return 0
    print(f"irforge {__version__}, Python {platform.python_version()}, {platform.system()} {platform.machine()}")
    if problem := platform_problem():
        print(f"No toolchain can be installed here: {problem}. Builds can still restore from a shared store.")
    print(sandbox.shortfall() or "Workers are confined with Landlock.")
    rows = {name: _toolchain(toolchains, name) for name in dict.fromkeys([*table.SPECS, *overrides])}
    for title, group in ((f"Toolchains, in {table.home()}", rows), ("Devices", _devices(toolchains))):
        print(f"\n{title}", *(f"  {name:<17} {state:<10}{text}" for name, (state, text) in group.items()), sep="\n")
    toolchains.close()
    return int(any(state == "BROKEN" for state, _ in rows.values()))
