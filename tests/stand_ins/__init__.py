"""Puts stand-ins for the SDKs and devices that cannot be had into a project."""

import json
from pathlib import Path

from irforge.engine.toolchains import table
from tests.project import ROOT, in_toolchain

HERE = Path(__file__).parent


def _interpreter(project, name, toolchain, stand_in, **variables):
    in_toolchain(toolchain, "true")
    project.write(f"{name}/sitecustomize.py", (HERE / stand_in).read_bytes())
    folder = table.folder_of(toolchain)
    variables |= {"PYTHONPATH": project / name, "LD_LIBRARY_PATH": folder / "lib"}
    given = ", ".join(f"{key} = {json.dumps(str(value))}" for key, value in variables.items())
    project.append("models.toml", f'[toolchains.{name}]\npython = "{folder}/bin/python"\nenv = {{ {given} }}')


def tidl(project):
    """Returns the library that TI's provider loads."""
    library = project.write("tools/tidl_model_import_onnx.so", "one")
    _interpreter(project, "tidl", "openvino", "onnxruntime_tidl.py", TIDL_TOOLS_PATH=library.parent)
    return library


def stick(project, monkeypatch):
    """For builds in this process."""
    _interpreter(project, "myriad", "myriad", "inference_engine.py")
    project.write("usb/1-2/idVendor", "03e7\n")
    monkeypatch.setattr("irforge.targets.myriad.usb.USB_DEVICES", project / "usb")


def archive(project, name, release="2022.3", ignored=""):
    """Its compile_tool passes over the flag that is `ignored`."""
    in_toolchain("myriad", "true")
    folder, prefix = project / name, table.folder_of("myriad")
    tool = b"#!/usr/bin/env python3\n" + (HERE / "compile_tool.py").read_bytes()
    project.write(folder / "tools/compile_tool/compile_tool", tool).chmod(0o755)
    project.write(folder / "python/sitecustomize.py", (HERE / "inference_engine.py").read_bytes())
    paths = f"PATH='{prefix}/bin':$PATH PYTHONPATH='{folder}/python:{ROOT}' LD_LIBRARY_PATH='{prefix}/lib'"
    project.write(folder / "setupvars.sh", f"export {paths} RELEASE={release} IGNORED={ignored}")
    return folder
