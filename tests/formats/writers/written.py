"""Runs the scripts beside it."""

from pathlib import Path

from tests.project import in_toolchain


def write(toolchain, folder):
    script = Path(__file__).with_name(f"write_{toolchain}.py")
    folder.mkdir(parents=True, exist_ok=True)
    for arguments in (["FLAGS_enable_pir_api=0", "python", script, "2"], ["python", script, "3"]):
        in_toolchain(toolchain, "env", f"HOME={folder}", "HF_HUB_OFFLINE=1", *arguments, cwd=folder)
        if toolchain != "paddle":
            break
    return folder
