"""What each toolchain holds. `scripts/lock_toolchains.py` turns these requirements into the files in `locks/`."""

import functools
import hashlib
import os
from pathlib import Path
from typing import NamedTuple

LOCKS = Path(__file__).with_name("locks")

# Wheels assume that the system has these. Only glibc is taken from the machine.
_RUNTIME = ("libgcc", "libstdcxx", "libgomp", "libzlib")

_SITE = "lib/python3.*/site-packages"
UNUSED = (
    *("include", "man", "share/doc", "share/info", "share/man", "share/terminfo", "lib/terminfo", "lib/*.a"),
    *("lib/*tcl*", "lib/tk8*", "lib/libtk*", "lib/tdbc*", "lib/sqlite3.*", "bin/*-ld", "x86_64-conda*"),
    *(f"lib/python3.*/{name}" for name in ("ensurepip", "idlelib", "tkinter", "turtledemo", "config-*/*.a")),
    *(f"{_SITE}/{name}" for name in ("onnx/backend/test/data", "numpy/*/tests/*", "networkx/**/tests")),
    f"!{_SITE}/numpy/*/tests/_*",  # numpy.testing imports one.
)
"""Headers, manuals, Tk, the linker and test data, which are removed from every toolchain."""


class Spec(NamedTuple):
    purpose: str
    conda: tuple[str, ...] = ()
    wheels: tuple[str, ...] = ()
    check: str = ""
    """Python statements that a healthy installation runs."""
    base: str | None = None
    """An add-on has no interpreter: its wheels extend this toolchain."""
    platform: str = "linux-64"
    supplied: tuple[str, ...] = ()
    """Packages that its wheels ask for, and that it has from conda-forge or under another name."""
    unused: tuple[str, ...] = ()
    """What else is removed. It is in no key, so it must be nothing that an action could load."""


SPECS = {
    "mo": Spec(
        "Model Optimizer",
        # protobuf 3.20 is C++ on Python 3.10 and pure Python on 3.11; mxnet does not import with numpy 1.24.
        conda=("python=3.10", *_RUNTIME),
        wheels=("openvino-dev[caffe,kaldi]==2024.4.0", "numpy==1.23.5", "protobuf==3.20.3", "onnx==1.16.2"),
        check="import openvino.tools.mo.main",
        # It converts, and runs nothing.
        unused=(f"{_SITE}/omz_tools/models", f"{_SITE}/openvino/libs/*_intel_*", f"{_SITE}/openvino/libs/cache.json"),
    ),
    "mo-mxnet": Spec(
        "MXNet sources and references",
        wheels=("mxnet==1.9.1",),
        check="import mxnet",
        base="mo",
        unused=("mxnet/include",),
    ),
    "mo-tensorflow": Spec(
        "TensorFlow and TFLite references",
        wheels=("tensorflow-cpu==2.17.1",),
        check="import tensorflow",
        base="mo",
        # For building operations, the debugger, Google's cloud storage and TensorBoard's server.
        unused=("tensorflow/include", "clang", "grpc", "tensorflow_io_gcs*", "tensorboard_data*", "tensorboard/*.zip"),
    ),
    "openvino": Spec(
        "ovc, lowering, CPU, GPU, NPU, ONNX Runtime, ONNX and Caffe references",
        conda=("python=3.12", *_RUNTIME),
        # OpenCV 5 has no Caffe importer; NNCF holds numpy back.
        wheels=(
            *("openvino==2026.5.1", "onnxruntime", "onnx", "opencv-python-headless<5", "kaldiio", "numpy<2.5"),
            "charset-normalizer",
        ),
        check="import charset_normalizer, cv2, kaldiio, onnx, onnxruntime, openvino; "
        "openvino.Core().get_property('CPU', 'DEVICE_ID')",
        # Python's module has all of ONNX Runtime in itself.
        unused=(f"{_SITE}/onnxruntime/capi/libonnxruntime.so.*", f"{_SITE}/cv2/data/*.xml"),
    ),
    "openvino-numba": Spec("the MYRIAD emulator", wheels=("numba",), check="import numba", base="openvino"),
    "openvino-nncf": Spec("INT8 quantisation", wheels=("nncf",), check="import nncf", base="openvino"),
    "openvino-data": Spec(
        "audio, YAML, masks and COCO's metrics",
        wheels=("soundfile", "soxr", "pycocotools", "pillow", "pyyaml"),
        check="import PIL.Image, pycocotools.cocoeval, soundfile, soxr, yaml",
        base="openvino",
    ),
    "openvino-checker": Spec(
        "Accuracy Checker and the Open Model Zoo's catalogue",
        # No later wheel has either. Of that wheel's own requirements, most serve only its other tools.
        wheels=(
            *("openvino-dev==2023.3.0", "pycocotools", "lmdb", "shapely", "pyclipper"),
            *("nibabel", "scikit-learn", "tokenizers<1"),  # Version 1 has no SentencePieceBPETokenizer.
        ),
        check="import lmdb, nibabel, PIL.Image, pyclipper, pycocotools.mask, shapely, sklearn, tokenizers, yaml",
        base="openvino",
        supplied=(
            "huggingface-hub",
            "openvino",
            "openvino-telemetry",
            "opencv-python",
            "addict",
            "jstyleson",
            "networkx",
            "requests",
            "texttable",
        ),
    ),
    "myriad": Spec(
        "MYRIAD compiler and runtime",
        conda=("python=3.9", "libusb", *_RUNTIME),
        wheels=("openvino==2021.4.2",),
        check="from openvino.inference_engine import IECore; IECore().get_versions('MYRIAD')",
        unused=(f"{_SITE}/openvino/libs/libclDNN*", f"{_SITE}/openvino/libs/cache.json"),
    ),
    "kaldi": Spec(
        "Kaldi references, contexts and text models",
        conda=("python=3.12", "kaldi 5.5.* cpu*", *_RUNTIME),
        wheels=("numpy<2.5", "kaldiio"),  # As in `openvino`, so that the two share its files.
        check="import kaldiio, subprocess; subprocess.run(['nnet3-info', '--help'], check=True)",
        # Of 700 programs, those for networks and for copying features stay. Only SQLite needs ICU.
        unused=(
            *("bin/*", "!bin/python*", "!bin/*nnet*", "!bin/copy-*"),
            *("lib/fst", "lib/libfst*script*", "lib/libfstcompact*", "lib/libicu*", "lib/libsqlite*"),
        ),
    ),
    "pytorch": Spec(
        "PyTorch, transformers and timm sources and references",
        # PyPI's torch is a CUDA build of several GB.
        conda=("python=3.12", "pytorch * cpu_generic*", "torchvision * cpu*", *_RUNTIME),
        wheels=("openvino==2026.5.1", "transformers", "timm"),
        check="import openvino, timm, torch, torchvision, transformers",
        supplied=("torch", "torchvision", "numpy"),
    ),
    "keras": Spec(
        "Keras sources and references",
        conda=("python=3.12", *_RUNTIME),
        wheels=("tensorflow-cpu", "keras", "tf-keras", "h5py"),
        check="import keras, tf_keras",
        unused=(f"{_SITE}/tensorflow/include", f"{_SITE}/clang"),
        supplied=("tensorflow",),
    ),
    "paddle": Spec(
        "Paddle references, and Paddle 3 sources",
        conda=("python=3.12", *_RUNTIME),
        wheels=("paddlepaddle", "paddle2onnx", "setuptools", "packaging"),
        check="import paddle, paddle2onnx",
    ),
    "npu-windows": Spec(
        "NPU compiler, run under Wine",
        conda=("python=3.12",),
        wheels=("openvino==2026.5.1",),
        platform="win-64",
    ),
}
EXTRAS = ("oak",)
"""These run in irforge's own Python, which has their packages from the extra of that name."""


def home() -> Path:
    """The folder that holds this user's toolchains."""
    if folder := os.environ.get("IRFORGE_TOOLCHAINS"):
        return Path(folder).expanduser().absolute()
    import platformdirs

    return platformdirs.user_cache_path("irforge") / "toolchains"


@functools.cache
def lock_digest(name: str) -> str:
    """Identifies a toolchain's exact content, whether or not it is installed."""
    base = SPECS[name].base
    digest = hashlib.sha256(lock_digest(base).encode() if base else b"")
    for suffix in (".json", ".txt"):
        if (path := LOCKS / (name + suffix)).exists():
            digest.update(path.read_text("utf-8").encode())
    return digest.hexdigest()[:16]


def folder_of(name: str) -> Path:
    return home() / f"{name}-{lock_digest(name)}"


def ready_marker(folder: Path) -> Path:
    """Written last, after the health check; its time is that of the last use."""
    return folder / "irforge-ready"


@functools.cache
def locked_versions(name: str) -> dict[str, str]:
    """The versions of the wheels that the toolchain asks for by name."""
    lines = (LOCKS / f"{name}.txt").read_text("utf-8").splitlines()
    pins = dict(line.split()[0].split("==") for line in lines if "==" in line)
    return {wheel: pin for wheel, pin in pins.items() if any(want.startswith(wheel) for want in SPECS[name].wheels)}
