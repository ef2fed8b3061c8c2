"""Finds the sticks and cameras that are attached, from what the kernel lists. It opens none of them."""

from collections.abc import Collection
from pathlib import Path

from irforge.base.platform import read
from irforge.engine.slots import devices_folder, is_claimed
from irforge.rules.family import Health

USB_DEVICES = Path("/sys/bus/usb/devices")
_MOVIDIUS = "03e7"
_STATES = {"f63b": "busy", "f63c": "cameras", "f63d": "cameras"}
"""The state that a product id shows: running a program's firmware, or an OAK's bootloader, which needs DepthAI."""


def devices() -> dict[str, list[str]]:
    """Return the USB ports by state, as the MYRIAD plugin spells them: the kernel's 1-2.3 is 1.2.3."""
    ports: dict[str, list[str]] = {"sticks": []}
    for vendor in sorted(path for path in USB_DEVICES.glob("*/idVendor") if read(path) == _MOVIDIUS):
        port, state = vendor.parent.name.replace("-", "."), _STATES.get(read(vendor.with_name("idProduct")), "sticks")
        if state == "busy" and is_claimed(devices_folder(), f"MYRIAD.{port}"):
            state = "sticks"  # Another build has booted it, and this one can wait its turn.
        ports.setdefault(state, []).append(port)
    return ports


def units(device: str) -> list[str]:
    identifier = device.partition(".")[2]
    ports = [identifier.partition("-")[0]] if identifier else devices()["sticks"]
    return [f"MYRIAD.{port}" for port in ports] or [device]


def health(interpreters: Collection[str]) -> Health:
    ports = devices()
    rows = {
        "MYRIAD": (
            "emulated",
            "blobs compile and run with no device; attach a stick or an OAK camera to validate on it",
        )
    }
    if ports["sticks"]:
        rows["MYRIAD"] = "ready", ", ".join(f"MYRIAD.{port}" for port in ports["sticks"])
    others = {"OAK": ("attached", "cameras"), "OAK in use": ("busy", "busy")}
    return rows | {name: (word, ", ".join(ports[state])) for name, (word, state) in others.items() if state in ports}
