"""The words for a device that is absent, and notes on how a model ran."""

from __future__ import annotations

from ...contracts import Failure, Note, Unavailable

_DRIVERS = {
    "GPU": "Install its OpenCL driver (for Intel, intel-opencl-icd), and check that this user may open /dev/dri.",
    "NPU": "Install Intel's NPU driver, and check that this user may open /dev/accel.",
}


def no_device(name: str) -> Failure:
    advice = _DRIVERS.get(name.partition(".")[0], "Check its driver.")
    return Unavailable(f"OpenVINO finds no {name} device. {advice}")


class RanInTurn(Note):
    def __str__(self) -> str:
        return "Each step needs the state of the one before, so the model ran synchronously."


class RanAtOnce(Note):
    requests: int

    def __str__(self) -> str:
        return f"Ran asynchronously with {self.requests} requests."


class RanOn(Note):
    devices: list[str]

    def __str__(self) -> str:
        return f"Ran on {', '.join(self.devices)}."


class FloatKernels(Note):
    def __str__(self) -> str:
        return (
            "This processor has no VNNI, and its 8-bit kernels would overflow on these weights, so the model computes "
            "in FP32. LP_TRANSFORMS_MODE in device_config overrides that."
        )
