"""Finds the libraries and kernels that add operations to OpenVINO."""

from pathlib import Path

from irforge.base.errors import TaskError
from irforge.engine.action import Files
from irforge.rules.context import Context
from irforge.spec.manifest.model import Model


def find(ctx: Context, key: str, text: str) -> Path:
    folder = ctx.extensions
    if folder and ctx.exists(folder / text):
        return folder / text
    return ctx.locate(text, key)


def _search(ctx: Context) -> Path:
    folder = ctx.extensions
    if not folder:
        raise TaskError(
            'cpu_extensions = "AUTO" searches the extensions folder. Give extensions=DIR.', key="cpu_extensions"
        )
    libraries = [name for name in ctx.siblings(folder / "_") if name.endswith(".so")]
    # Accuracy Checker's names, best instruction set first; else the only library there.
    flags = set(Path("/proc/cpuinfo").read_text().split())
    suffixes = [
        f"_{name}" for name, flag in (("avx512", "avx512f"), ("avx2", "avx2"), ("sse4", "sse4_2")) if flag in flags
    ]
    named = [name for suffix in (*suffixes, "") if (name := f"libcpu_extension{suffix}.so") in libraries]
    if not named and len(libraries) != 1:
        message = f"{folder} has {len(libraries)} libraries and no libcpu_extension.so. Name the one to use."
        raise TaskError(message, key="cpu_extensions")
    return folder / (named or libraries)[0]


def for_the_cpu(ctx: Context, model: Model) -> Files:
    if not (text := model.table.cpu_extensions):
        return {}
    path = _search(ctx) if text.upper() == "AUTO" else find(ctx, "cpu_extensions", text)
    return {"extensions/cpu.so": ctx.file(path, "cpu_extensions")}
