"""The MYRIAD emulator: its speed against the CPU proxy, and its memory."""

import json
import subprocess
from pathlib import Path

import numpy as np

from benchmarks.harness import Cost, environment, irforge, median, report
from tests import corpus_models, networks
from tests.project import ROOT, Project

_MYRIAD = '[build]\ntargets = ["MYRIAD"]\n[targets.MYRIAD]\nshaves = 6\n'
_TARGET, _ROUNDS = 5, 5

# Each side is the session that validation uses, in its own toolchain. It prints its median time for a line of input.
_TIMER = """
import json, statistics, sys, time
import numpy
tensors = json.load(open("tensors.json"))
{session}
feed = {{t["name"]: numpy.random.RandomState(0).rand(*t["shape"]).astype("f4") for t in tensors["inputs"]}}
for _ in sys.stdin:
    times = []
    for _ in range(21):
        start = time.perf_counter()
        session.infer(feed)
        times.append(time.perf_counter() - start)
    print(statistics.median(times), flush=True)
"""
_SESSIONS = {
    "openvino": "from converters.devices.myriad_emulate import Session; session = Session(tensors)",
    "myriad": "from converters.devices.myriad_run import Session; session = Session({'device': 'CPU'}, tensors)",
}


def resnet18(path: Path) -> None:
    """With seeded weights, as their values change no time."""
    random, nodes, weights = np.random.default_rng(0), [], {"fc": np.full((512, 1000), 0.01)}

    def add(kind: str, *inputs: str, **attributes: object) -> str:
        nodes.append(networks.node(kind, inputs, [name := f"t{len(nodes)}"], **attributes))
        return name

    def convolution(value: str, before: int, after: int, size: int, stride: int) -> str:
        weights[kernel := f"w{len(nodes)}"] = random.normal(0, before**-0.5 / size, (after, before, size, size))
        weights[bias := f"b{len(nodes)}"] = random.normal(0, 0.1, after)
        return add("Conv", value, kernel, bias, strides=[stride] * 2, pads=[size // 2] * 4)

    last = add("Relu", convolution("image", 3, 64, 7, 2))
    last, before = add("MaxPool", last, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4), 64
    for after in (64, 64, 128, 128, 256, 256, 512, 512):
        inner = add("Relu", convolution(last, before, after, 3, after // before))
        shortcut = last if after == before else convolution(last, before, after, 1, 2)
        last, before = add("Relu", add("Add", convolution(inner, after, after, 3, 1), shortcut)), after
    scores = add("MatMul", add("Flatten", add("GlobalAveragePool", last)), "fc")
    networks.save(path, nodes, {"image": [1, 3, 224, 224]}, [scores], weights)


def _stage_inputs(project: Project, name: str) -> Path:
    """A folder with the blob and its lowered IR, as the two actions get them."""
    from irforge.run.build import Build
    from irforge.run.performing import finished
    from irforge.spec.settings import Settings

    build = Build(Settings.parse({"manifest": str(project / "models.toml"), "model": name}, project.root))
    artifact = finished(build, next(work for work in build.works if work.step == "compile")).made.product
    (folder := project / name / "in").mkdir(parents=True)
    for staged, file in (artifact.lowered | {"model.blob": artifact.files[".blob"]}).items():
        build.engine.copy(file, folder / staged)
    build.close()
    (folder.parent / "tensors.json").write_text(json.dumps(artifact.tensors))
    return folder.parent


def _inference_times(folder: Path) -> list[float]:
    """The emulator's and the proxy's, taken in turns so that a busy moment costs both."""
    timers = []
    for toolchain, session in _SESSIONS.items():
        tools, pipes = environment(toolchain), {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        command, variables = [tools.python, "-c", _TIMER.format(session=session)], {"PYTHONPATH": str(ROOT)}
        timers.append(subprocess.Popen(command, cwd=folder, env=tools.variables | variables, **pipes))
    times: list[list[float]] = [[], []]
    for _ in range(_ROUNDS):
        for timer, own in zip(timers, times, strict=True):
            print(file=timer.stdin, flush=True)
            own.append(float(timer.stdout.readline()))
    for timer in timers:
        timer.communicate()
    return [float(np.median(own)) for own in times]


def emulation_speed(folder: Path) -> None:
    resnet18(folder / "resnet18.onnx")
    models = {"ResNet-18": 'onnx_model = "resnet18.onnx"'}
    models |= {
        "UltraFace-RFB": corpus_models.TEN["ultraface-rfb"],
        "UltraFace-slim": corpus_models.TEN["ultraface-slim"],
    }
    project = Project(folder).with_corpus().manifest(_MYRIAD + corpus_models.manifest(models))
    for name in models:
        ours, theirs = _inference_times(_stage_inputs(project, name))
        verdict = f"{ours / theirs:.1f}x its time (target {_TARGET}x{'' if ours <= _TARGET * theirs else ', MISSED'})"
        print(
            f"| Emulating {name} | {ours * 1e3:.1f} ms | the CPU proxy | {theirs * 1e3:.1f} ms | {verdict} |",
            flush=True,
        )


def emulation_memory(folder: Path) -> None:
    costs: list[Cost] = []
    for samples in (3_000, 30_000):
        networks.convnet(folder / str(samples) / "m.onnx", shape=(1, 3, 32, 32))
        project = Project(folder / str(samples))
        project.manifest(f'{_MYRIAD}[models.m]\nonnx_model = "m.onnx"\nvalidate.samples = {samples}')
        irforge(project.root, "compile")
        costs.append(median(lambda: irforge(project.root), 1, every=0.05))  # noqa: B023
    ratio = costs[1].megabytes / costs[0].megabytes
    verdict = f"{ratio:.2f}x the memory (target 1.2x{'' if ratio <= 1.2 else ', MISSED'})"
    report("Emulating 30,000 samples, cold", costs[1], "3,000 samples", costs[0], verdict)
