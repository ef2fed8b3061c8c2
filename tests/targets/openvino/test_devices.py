import shutil

import pytest

from irforge.rules import targets


@pytest.mark.skipif(not targets.host("GPU")["drivers"], reason="needs a GPU with an OpenCL driver")
def test_gpu(digits):
    digits.append(
        "models.toml", '[targets.GPU]\nenable_profiling = true\npriority_mode = "high"\nenable_parallelisation = true'
    )
    task = digits.run("target=GPU").task("validate")
    assert task["evidence"] == "device" and (digits / task["outputs"][0]).exists()


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("wine"), reason="needs Wine")
def test_npu_under_wine(digits):
    digits.append("models.toml", '[targets.NPU]\nplatform = "3720"\n[targets.lunar]\ndevice = "NPU"\nplatform = 4000')
    run = digits.run("target=NPU,lunar")
    blobs = [(digits / run.task("compile", target=target)["outputs"][0]).read_bytes() for target in ("NPU", "lunar")]
    assert blobs[0] != blobs[1] and all(b"\x7fELF" in blob for blob in blobs)
    assert run.task("validate", target="NPU")["evidence"] == "proxy"


def test_a_compiled_cpu_blob_can_be_the_source(digits):
    digits.run("compile", "target=CPU")
    shutil.copy(digits / "cache/blobs/digits/FP16/CPU/digits.blob", digits.root)
    digits.edit("models.toml", 'onnx_model = "models/digits.onnx"\nmo_params', 'model = "digits.blob"\n#')
    digits.edit("models.toml", ", max_drop = 0.005", "")
    run = digits.run(expect=1)
    assert run.task("validate", target="CPU")["metrics"]["accuracy@top1"] > 0.95
    assert run.having("failed") == {"compile:digits:MYRIAD"} and "and not for MYRIAD" in run.text
