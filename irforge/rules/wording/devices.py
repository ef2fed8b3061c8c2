"""Devices, drivers and SDKs that are absent, or that refuse a model."""

from irforge.base.errors import TaskError, Unavailable
from irforge.rules.wording import said
from irforge.rules.wording.vendors import gist, last_lines, python_error

_DRIVERS = {
    "GPU": "Install its OpenCL driver (for Intel, intel-opencl-icd), and check that this user may open /dev/dri.",
    "NPU": "Install Intel's NPU driver, and check that this user may open /dev/accel.",
}


def _absent(failure: said.OldFailure) -> str | None:
    match failure:
        case said.NoDevice(name):
            return f"OpenVINO finds no {name} device. {_DRIVERS.get(name.partition('.')[0], 'Check its driver.')}"
        case said.StickClosed(unit):
            return f"{unit} is attached, but the plugin cannot open it. Check the udev rules for vendor 03e7."
        case said.MutexClosed(path, reason):
            return (
                f"The MYRIAD plugin needs its lock file {path}, which this user cannot open ({reason}). Another user's "
                "program left it. Have its owner or root remove it while no stick is in use."
            )
        case said.StickRefused(text):
            return f"The stick cannot load the blob: {gist(text, 2)}. Plug it in again."
        case said.ArchiveFailed("cannot run", device):
            return f"The archive's runtime cannot run the blob on {device}; the log says why. Check the device."
        case said.NoProvider(wanted, present) if wanted in present:
            return f"{wanted} could not be started; the log says why. Check its driver."
        case said.NoProvider(wanted, present):
            return (
                f"This ONNX Runtime has no {wanted} (it has {', '.join(present)}). Install a build that has it, and "
                "name its interpreter in [toolchains]."
            )
        case said.TidlFailed("no tools"):
            return 'TIDL_TOOLS_PATH is not a folder. Set it in [toolchains.tidl]: env = { TIDL_TOOLS_PATH = "…" }.'
    return None


def _refused(failure: said.OldFailure) -> str | None:
    match failure:
        case said.CannotCompile(text, device):
            advice = "Give a library for a custom operation as cpu_extensions, or cut it off with mo_params.output."
            return f"{device} cannot compile the model: {gist(text, 3)}\n{advice}"
        case said.CannotImport(text, device):
            return (
                f"{device} cannot import the blob: {gist(text, 2)}\nA blob holds for one device, machine and OpenVINO "
                "version. Give the IR or the source instead."
            )
        case said.ProviderIdle(provider):
            return f"{provider} took no part of the model, so all of it ran on the CPU. Check its provider_options."
        case said.LeftOutOfMulti(device):
            return f"{device} cannot run the model, so MULTI left it out. target={device} shows why."
        case said.WineFailed(text):
            return f"The NPU compiler failed under Wine: {python_error(text)}"
        case said.ProgramFailed(text, program):
            return f"{program} failed: {gist(last_lines(text, 3))}"
        case said.CannotName(name, option):
            return (
                f'This archive\'s compile_tool cannot take the name "{name}", so that tensor cannot differ from the '
                f"others. Give them all one {option}, or rename it in the model."
            )
        case said.ArchiveFailed():
            return "compile_tool reported no error, but wrote no blob. See the log."
        case said.TidlFailed():
            return "TIDL took no part of the model, so all of it would run on the Arm cores. The log says why."
    return None


def error(failure: said.OldFailure) -> TaskError | None:
    if isinstance(failure, said.SettingRefused):
        refusal = f"{failure.device} does not take {failure.key} = {failure.value}: {gist(failure.text, 1)}."
        return TaskError(f"{refusal} Correct it in device_config.", key="device_config")
    if message := _absent(failure):
        return Unavailable(message)
    return TaskError(message) if (message := _refused(failure)) else None
