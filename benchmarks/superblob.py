"""A superblob of a detector the size of YOLOv8n. $YOLO_ONNX can name a real export in place of the seeded one."""

import os
import shutil
from pathlib import Path

import numpy as np

from benchmarks import stock
from benchmarks.harness import JOBS, faster, in_parallel, irforge, measure, median
from tests import luxonis, networks, yolos

_MANIFEST = """
[models.model]
onnx_model = "model.onnx"
mo_params.scale = 255
[targets.OAK]
superblob = true
nn_archive = false
lowered_ir = true
"""
_SHAVES = range(1, 17)
_LARGER = 0.03


def _detector(path: Path) -> None:
    """About 3 million weights, on 640 x 640: a backbone of split blocks, and two branches for each scale."""
    g = yolos.Graph()

    def conv(x: str, before: int, after: int, size: int = 3, stride: int = 1) -> str:
        weights = g.random.normal(0, 1.5 * (before * size**2) ** -0.5, (after, before, size, size))
        y = g("Conv", x, weights, np.zeros(after), pads=[size // 2] * 4, strides=[stride] * 2)
        return g("Mul", y, g("Sigmoid", y))

    def block(x: str, width: int, depth: int) -> str:
        half = width // 2
        parts = g("Split", conv(x, width, width, 1), axis=1, outputs=2)
        for _ in range(depth):
            parts.append(g("Add", parts[-1], conv(conv(parts[-1], half, half), half, half)))
        return conv(g("Concat", *parts, axis=1), half * len(parts), width, 1)

    x, outputs = conv("images", 3, 16, stride=2), []
    for width, depth in ((32, 1), (64, 4), (128, 5), (256, 3)):
        x = block(conv(x, width // 2, width, stride=2), width, depth)
        if width > 32:
            branches = [g.conv(conv(conv(x, width, own), own, own), own, own) for own in (64, 80)]
            outputs.append(g("Concat", *branches, axis=1))
    networks.save(path, g.nodes, {"images": [1, 3, 640, 640]}, outputs, g.weights)


def superblob(folder: Path) -> None:
    real = os.environ.get("YOLO_ONNX")
    shutil.copy(real, folder / "model.onnx") if real else _detector(folder / "model.onnx")
    (folder / "models.toml").write_text(_MANIFEST)
    luxonis.python()

    def only_the_ir() -> None:
        shutil.rmtree(folder / "cache", ignore_errors=True)
        irforge(folder, "convert")

    ours = median(lambda: irforge(folder, "compile", "target=OAK"), 3, only_the_ir)
    built, theirs_at = folder / "cache/blobs/model/FP16/OAK", folder / "stock/model"
    shutil.copytree(built, theirs_at, ignore=shutil.ignore_patterns("*blob"))

    def stock_route() -> None:
        in_parallel([stock.compile_myriad(folder, "model", count) for count in _SHAVES])
        blobs = [theirs_at / f"{count}.blob" for count in _SHAVES]
        for count, blob in zip(_SHAVES, blobs, strict=True):  # The cache has a line of XML before each.
            blob.write_bytes(next(theirs_at.glob(f"blob{count}/*.blob")).read_bytes().partition(b"\n")[2])
        luxonis.ask("patched", theirs_at / "model.superblob", str(JOBS), *blobs, timeout=1200)

    faster("A superblob", ours, "16 stock compiles and bsdiff4", measure(stock_route), 8)
    size, other = ((place / "model.superblob").stat().st_size for place in (built, theirs_at))
    verdict = f"{size / other - 1:+.1%} (target {_LARGER:+.0%}{'' if size <= other * (1 + _LARGER) else ', MISSED'})"
    print(f"| Its size | {size / 1e6:.2f} MB | Likewise | {other / 1e6:.2f} MB | {verdict} |", flush=True)
