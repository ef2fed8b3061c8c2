"""Compiles the models of `blob_cases.py` with the real command line, and emulates their blobs."""

from collections import Counter

import numpy as np

from converters.targets.myriad.blob import stages
from converters.targets.myriad.emulator.machine import Emulator
from tests.project import Project, in_toolchain


class Blobs:
    def __init__(self, root, module, names):
        self.project, self.names = Project(root), names
        code = "import sys; from tests.targets.myriad.emulator.blob_cases import save; save(*sys.argv[1:])"
        in_toolchain("openvino", "python", "-c", code, module, *names, cwd=root)
        (root / "in").mkdir()
        models = []
        for name in self.names:
            arrays = np.load(root / f"{name}.npz")
            np.savez(root / f"in/{name}.npz", **{key: arrays[key][None] for key in arrays if key.startswith("x")})
            onnx = f'onnx_model = "{name}.onnx"\nconverter = "{"mo" if name.endswith("-mo") else "ovc"}"'
            source = f'model = "{name}.xml"' if (root / f"{name}.xml").exists() else onnx
            models.append(f'[models.{name}]\n{source}\ncalibration = "in/{name}.npz"\n')
        self.run = self.project.manifest('[build]\ntargets = ["MYRIAD"]\n' + "".join(models)).run(
            "compile", expect=None
        )

    def blob(self, name):
        task = self.run.task("compile", name)
        assert task["status"] not in ("failed", "skipped"), task["reason"]
        return stages.read(
            (self.project / next(path for path in task["outputs"] if path.endswith(".blob"))).read_bytes()
        )

    def kinds(self, name):
        return Counter(stage.kind for stage in self.blob(name).every_stage())

    def outputs(self, name):
        """Pairs of the blob's and the reference's. No stage may overflow on the way."""
        emulator, arrays = Emulator(self.blob(name)), np.load(self.project / f"{name}.npz")
        got = emulator.run(arrays)
        assert not emulator.overflows and "rescale" not in self.project.sidecar(name)
        return [(got[key], arrays[key]) for key in arrays if key.startswith("y")]

    def errors(self, name):
        """Of each output, as a share of its largest magnitude."""
        return [
            float(np.abs(got.reshape(wanted.shape) - wanted).max() / (np.abs(wanted).max() or 1))
            for got, wanted in self.outputs(name)
        ]
