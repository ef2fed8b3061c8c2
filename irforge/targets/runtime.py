"""What the targets that run on today's OpenVINO share."""

import re
from pathlib import Path
from typing import TYPE_CHECKING

from irforge.engine.action import Action, File
from irforge.errors import TaskError, Unavailable
from irforge.steps.products import Artifact, Ir, Json, Runner
from irforge.targets import tensors

if TYPE_CHECKING:
    from irforge.steps.job import Job

_LEVELS = {"0": "MEDIUM", "1": "LOW", "2": "MEDIUM", "3": "HIGH"}
_STREAMS = {"CPU_THROUGHPUT_AUTO": "AUTO", "CPU_THROUGHPUT_NUMA": "NUMA", "GPU_THROUGHPUT_AUTO": "2"}
# Keys of the Inference Engine API: today's name, and any values that changed with it.
_OLD_KEYS = {
    "ENFORCE_BF16": ("INFERENCE_PRECISION_HINT", {"YES": "bf16", "NO": "f32"}),
    "CPU_THREADS_NUM": ("INFERENCE_NUM_THREADS", {}),
    "CPU_BIND_THREAD": ("ENABLE_CPU_PINNING", {"NUMA": "YES", "HYBRID_AWARE": "YES"}),
    "CPU_THROUGHPUT_STREAMS": ("NUM_STREAMS", _STREAMS),
    "GPU_THROUGHPUT_STREAMS": ("NUM_STREAMS", _STREAMS),
    "CLDNN_PLUGIN_PRIORITY": ("GPU_QUEUE_PRIORITY", _LEVELS),
    "CLDNN_PLUGIN_THROTTLE": ("GPU_QUEUE_THROTTLE", _LEVELS),
}
_MISSING = {
    "GPU": "No OpenCL driver is installed. For an Intel GPU install intel-opencl-icd; `irforge doctor` checks it.",
    "NPU": "No NPU is present. Install Intel's NPU driver; `irforge doctor` checks it.",
}


def settings(job: "Job", own: dict[str, str] | None = None) -> dict[str, dict[str, str]]:
    """Plugin settings by device, under today's names. `own` comes from the target's options."""
    device = job.target.device
    found: dict[str, dict[str, str]] = {device.name: dict(own or {})}
    for member in device.physical:
        if member.kind == "CPU":  # CPUs with AMX would otherwise compute in bf16, unasked.
            found.setdefault(member.name, {})["INFERENCE_PRECISION_HINT"] = "f32"
    if getattr(job.target.options, "enable_profiling", False):
        found[device.name]["PERF_COUNT"] = "YES"
    for name, config in job.target.config.items():
        for key, value in config.items():
            new_key, values = _OLD_KEYS.get(key, (key, {}))
            found.setdefault(name, {})[new_key] = values.get(value, value)
    return found


def arithmetic(job: "Job", config: dict[str, dict[str, str]]) -> str:
    hints = {config.get(m.name, {}).get("INFERENCE_PRECISION_HINT", "f16").lower() for m in job.target.device.physical}
    return "FP32" if hints == {"f32"} else "FP16"


def host(job: "Job") -> Json:
    """Facts of every device involved. Raises at once if one is absent: there is no falling back to the CPU."""
    facts = {member.kind: job.host(member.kind) for member in job.target.device.physical}
    for kind, found in facts.items():
        if kind in _MISSING and not found["drivers" if kind == "GPU" else "cards"]:
            raise Unavailable(_MISSING[kind])
    return facts


def _extension_path(job: "Job", key: str, text: str) -> Path:
    folder = job.build.settings.extensions
    if folder and (folder / text).exists():
        return folder / text
    return job.locate(text, key)


def _search_cpu_extension(job: "Job") -> Path:
    folder = job.build.settings.extensions
    if not folder:
        raise TaskError(
            'cpu_extensions = "AUTO" searches the extensions folder. Give extensions=DIR.', key="cpu_extensions"
        )
    libraries = [name for name in job.siblings(folder / "_") if name.endswith(".so")]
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


def cpu_extension(job: "Job") -> dict[str, File]:
    if not (text := job.model.table.cpu_extensions):
        return {}
    path = _search_cpu_extension(job) if text.upper() == "AUTO" else _extension_path(job, "cpu_extensions", text)
    return {"extensions/cpu.so": job.file(path, "cpu_extensions")}


def extensions(job: "Job") -> dict[str, File]:
    files = cpu_extension(job)
    if (text := job.model.table.gpu_extensions) and any(m.kind == "GPU" for m in job.target.device.physical):
        from irforge.files import stays_inside

        path = _extension_path(job, "gpu_extensions", text)
        files["extensions/gpu.xml"] = job.file(path, "gpu_extensions")
        for name in re.findall(r"<Source\b[^>]*\bfilename=[\"']([^\"']+)", path.read_text("utf-8", "replace")):
            if not stays_inside(name):
                message = f"{job.label(path)} names {name}, outside its own folder. Put the kernel beside it."
                raise TaskError(message, key="gpu_extensions")
            files[f"extensions/{name}"] = job.file(path.parent / name, "gpu_extensions")
    return files


def requests(job: "Job") -> Json:
    """Accuracy Checker's rules: MULTI is always asynchronous, and its `(n)` come before num_requests."""
    table, device = job.model.table, job.target.device
    counts = table.num_requests
    if device.kind != "MULTI":
        if isinstance(counts, list) and len(counts) > 1:
            raise TaskError("A list in num_requests is for MULTI. Give one number, or AUTO.", key="num_requests")
        count = counts[0] if isinstance(counts, list) else counts
        return {"async_mode": table.async_mode, "num_requests": None if count == "AUTO" else count}
    listed = counts if isinstance(counts, list) else [] if counts in (None, "AUTO") else [counts]
    if len(listed) not in (0, 1, len(device.members)):
        message = f"num_requests has {len(listed)} values for {len(device.members)} devices. Give one, or one for each."
        raise TaskError(message, key="num_requests")
    fallback = listed * len(device.members) if len(listed) == 1 else listed or [0] * len(device.members)
    each = [member.requests or int(count or 0) for member, count in zip(device.members, fallback, strict=True)]
    return {"async_mode": True, "num_requests": sum(each) if all(each) else None}


def _options(job: "Job", config: dict[str, dict[str, str]]) -> Json:
    device = job.target.device
    members = [member.name for member in device.members]
    return {"device": f"{device.kind}:{','.join(members)}" if members else device.name, "settings": config}


def _occupies(job: "Job") -> str | None:
    return next((member.name for member in job.target.device.physical if member.kind != "CPU"), None)


def compile_blob(job: "Job", ir: Ir, config: dict[str, dict[str, str]], extra: Json | None = None) -> Artifact:
    facts, planned = host(job), tensors.plan(job, ir.signature)
    options = _options(job, config) | {"tensors": planned} | (extra or {})
    result = job.run(Action("devices.openvino_compile", "openvino", ir.files | extensions(job), options, facts))
    described = {"options": result.data["settings"], "host": facts, "runs_on": result.data["devices"]}
    return Artifact({".blob": result.file("model.blob", "the blob")}, result.data["tensors"], described)


def adopt_blob(job: "Job", ir: Ir, config: dict[str, dict[str, str]]) -> Artifact:
    """A blob that the user compiled: importing it shows that it suits this device, and what it takes."""
    files = ir.source.files | extensions(job)
    result = job.run(Action("devices.openvino_compile", "openvino", files, _options(job, config), host(job)))
    return Artifact({".blob": files["model.blob"]}, result.data["tensors"], {"options": config})


def runner(job: "Job", ir: Ir, artifact: Artifact, config: dict[str, dict[str, str]]) -> Runner:
    options, facts = _options(job, config) | requests(job), host(job)

    def action(files: dict[str, File], extra: Json) -> Action:
        kind = "devices.openvino_run"
        return Action(kind, "openvino", files | extensions(job), options | extra, facts, device=_occupies(job))

    half = arithmetic(job, artifact.facts.get("options") or config) == "FP16"
    bf16 = any(value == "bf16" for values in config.values() for value in values.values())
    return Runner(
        action({"model.blob": artifact.files[".blob"]} if artifact.files else ir.files, {}),
        "device",
        "FP16" if half else "FP32",
        half_model=ir.files | cpu_extension(job) if half and not bf16 and ir.files else None,
        reshaping=action(ir.files, {"reshape": True}) if ir.files else None,
    )


def on_the_cpu(job: "Job", files: dict[str, File], extra: Json | None = None) -> Action:
    """An IR on the CPU in FP32, as a proxy for an absent device."""
    options = {"device": "CPU", "settings": {"CPU": {"INFERENCE_PRECISION_HINT": "f32"}}} | (extra or {})
    return Action("devices.openvino_run", "openvino", files, options, {"CPU": job.host("CPU")})
