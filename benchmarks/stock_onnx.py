"""Runs in the myriad toolchain: each case of the current folder through OpenVINO 2021.4's own ONNX reader."""

import glob
import json
import multiprocessing
import os
import signal
import sys
import tempfile

import numpy as np
from openvino.inference_engine import IECore

sys.path.insert(0, os.path.dirname(os.path.dirname(os.path.abspath(__file__))))

from converters.targets.myriad.compile import skip_device_search


def gives_expected(core: IECore, name: str) -> bool:
    network = core.load_network(core.read_network(f"{name}.onnx"), "CPU")
    data, expected = np.load(f"{name}-in.npz"), np.load(f"{name}-out.npz")
    request = network.requests[0]
    for key, blob in request.input_blobs.items():
        blob.buffer.reshape(-1)[:] = data[key].reshape(-1)
    request.infer()
    results = [blob.buffer.reshape(-1).astype(np.float64) for blob in request.output_blobs.values()]
    wanted = [array.reshape(-1).astype(np.float64) for array in expected.values()]
    return all(
        any(got.size == want.size and np.abs(got - want).max() <= 0.02 * np.abs(want).max() + 1e-6 for got in results)
        for want in wanted
    )


def attempt(name: str) -> str:
    """In a process of its own, since the plugin may crash or stall."""
    with tempfile.TemporaryDirectory() as cache:
        if not (child := os.fork()):
            status = 1
            try:
                signal.alarm(30)
                for stream in (1, 2):
                    os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
                skip_device_search()
                core = IECore()
                core.set_config({"CACHE_DIR": cache}, "")
                try:
                    core.load_network(
                        core.read_network(f"{name}.onnx"), "MYRIAD", {"VPU_MYRIAD_PLATFORM": "VPU_MYRIAD_2480"}
                    )
                except RuntimeError:
                    status = 11 if glob.glob(f"{cache}/*.blob") and gives_expected(IECore(), name) else 1
            finally:
                os._exit(status)
        right = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 11
        return "right" if right else "compiled" if glob.glob(f"{cache}/*.blob") else "refused"


if __name__ == "__main__":
    with open("cases.json") as file:
        names = list(json.load(file))
    with multiprocessing.Pool(len(os.sched_getaffinity(0))) as pool, open(sys.argv[1] + ".part", "w") as file:
        json.dump(dict(zip(names, pool.map(attempt, names, 8))), file)  # noqa: B905
    os.rename(sys.argv[1] + ".part", sys.argv[1])
