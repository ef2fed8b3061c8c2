"""Facts of this machine and its devices, read from the system with no toolchain. They go into host-bound keys."""

import contextlib
import glob
import hashlib
import os
import platform
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

from irforge.base import cores
from irforge.engine.slots import is_claimed
from irforge.engine.toolchains import table

USB_DEVICES = Path("/sys/bus/usb/devices")
_MOVIDIUS = "03e7"
_STATES = {"f63b": "busy", "f63c": "cameras", "f63d": "cameras"}
"""By product: running a program's firmware, or an OAK's bootloader, which only DepthAI can talk to."""
_LIBRARY_FOLDERS = ("/usr/lib/x86_64-linux-gnu", "/usr/lib64", "/usr/lib", "/usr/local/lib")


def _read(path: str | Path) -> str:
    with contextlib.suppress(OSError):
        return Path(path).read_text(errors="replace").strip()
    return ""


def _libraries(pattern: str) -> list[str]:
    """Name and size of each matching shared library, which together stand for a driver's version."""
    folders = [*filter(None, os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep)), *_LIBRARY_FOLDERS]
    found = {Path(path).resolve() for folder in folders for path in glob.glob(f"{glob.escape(folder)}/{pattern}")}
    return sorted(f"{path.name}:{path.stat().st_size}" for path in found if path.exists())


def _cpu() -> dict[str, Any]:
    first = _read("/proc/cpuinfo").partition("\n\n")[0]
    fields = {key.strip(): value.strip() for key, _, value in (line.partition(":") for line in first.splitlines())}
    return {
        "model": fields.get("model name") or platform.machine(),
        "instructions": hashlib.sha256(" ".join(sorted(fields.get("flags", "").split())).encode()).hexdigest()[:12],
        "cores": cores.count(),
    }


def _movidius() -> dict[str, list[str]]:
    """USB port paths as the MYRIAD plugin spells them: the kernel's 1-2.3 is 1.2.3."""
    found: dict[str, list[str]] = {"sticks": []}
    for vendor in sorted(path for path in USB_DEVICES.glob("*/idVendor") if _read(path) == _MOVIDIUS):
        port, state = vendor.parent.name.replace("-", "."), _STATES.get(_read(vendor.with_name("idProduct")), "sticks")
        if state == "busy" and is_claimed(devices_folder(), f"MYRIAD.{port}"):
            state = "sticks"  # Another build has booted it, and this one can wait its turn.
        found.setdefault(state, []).append(port)
    return found


def devices_folder() -> Path:
    return table.home() / "devices"


def _gpu() -> dict[str, Any]:
    vendors = os.environ.get("OCL_ICD_VENDORS", "/etc/OpenCL/vendors")
    drivers = [_read(path) for path in sorted(glob.glob(f"{glob.escape(vendors)}/*.icd"))]
    return {
        "drivers": drivers + list(filter(None, os.environ.get("OCL_ICD_FILENAMES", "").split(":"))),
        "versions": [*_libraries("intel-opencl/libigdrcl.so"), *_libraries("libnvidia-opencl.so.1")],
        "cards": sorted(_read(path) for path in glob.glob("/sys/class/drm/renderD*/device/device")),
        "nvidia": [_read(path).split("\n")[0] for path in sorted(glob.glob("/proc/driver/nvidia/gpus/*/information"))],
    }


def _npu() -> dict[str, Any]:
    cards = glob.glob("/sys/class/accel/accel*/device")
    return {
        "cards": sorted(_read(f"{card}/device") for card in cards if _read(f"{card}/vendor") == "0x8086"),
        "compiler": _libraries("libnpu_driver_compiler.so*") + _libraries("libopenvino_intel_npu_compiler.so*"),
        "wine": bool(shutil.which("wine") or shutil.which("wine64")),
    }


_READERS: dict[str, Callable[[], dict[str, Any]]] = {
    "CPU": _cpu,
    "MYRIAD": _movidius,
    "GPU": _gpu,
    "NPU": _npu,
}


def facts(kind: str) -> dict[str, Any]:
    return _READERS.get(kind, _cpu)()


def units(device: str) -> list[str]:
    """The physical units that could serve a device name, to be used by one action at a time."""
    kind, _, identifier = device.partition(".")
    if kind != "MYRIAD":
        return [device]
    ports = [identifier.partition("-")[0]] if identifier else _movidius()["sticks"]
    return [f"MYRIAD.{port}" for port in ports] or [device]
