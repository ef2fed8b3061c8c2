"""The stages of detectors, text decoders and volumes, on blobs from the real compiler."""

import contextlib
from types import SimpleNamespace

import numpy as np
import pytest

from converters.targets.myriad.blob import stages
from converters.targets.myriad.emulator.machine import Emulator
from converters.targets.myriad.emulator.toolkit import KERNELS
from converters.targets.myriad.failures import BadBlob, NotCovered
from tests.project import in_toolchain
from tests.targets.myriad.cases import selected
from tests.targets.myriad.emulator import blob_cases
from tests.targets.myriad.emulator.blob_kit import Blobs

pytestmark = pytest.mark.xdist_group("special kernels")

KINDS = {
    "ssd": "DetectionOutput",
    "nms": "NMS",
    "roi-align": "ROIAlign",
    "roi-pooling": "ROIPooling",
    "ps-roi-pooling": "PSROIPooling",
    "proposal": "Proposal",
    "yolo": "RegionYolo ReorgYolo",
    "ctc": "CTCDecoder",
    "ctc-lengths": "CTCGreedyDecoderSeqLen",
    "detectron-DetectionOutput": "ExpDetectionOutput",
    "detectron-GenerateProposalsSingleImage": "ExpGenerateProposals",
    "detectron-ROIFeatureExtractor": "ROIFeatureExtractor",
    "detectron-TopKROIs": "ExpTopKROIs",
}
STOCK_COMPILER = """
import contextlib
from openvino.inference_engine import IECore
from converters.targets.myriad.compile import skip_device_search
skip_device_search()
core = IECore()
core.set_config({"CACHE_DIR": "stock"}, "")
network = core.read_network("stock-volumes.onnx")
for port in (*network.input_info.values(), *network.outputs.values()):
    port.layout = "NDHWC"
with contextlib.suppress(RuntimeError):
    core.load_network(network, "MYRIAD", {"VPU_MYRIAD_PLATFORM": "VPU_MYRIAD_2480"})
"""


CASES = blob_cases.of("emulator.special_cases")


@pytest.fixture(scope="module")
def blobs(request, tmp_path_factory):
    return Blobs(tmp_path_factory.mktemp("special"), "emulator.special_cases", selected(request, CASES))


@pytest.mark.parametrize("case", [name for name in CASES if not name.startswith(("refused", "stock"))])
def test_each_agrees_with_its_reference(blobs, case):
    assert np.max(blobs.errors(case)) <= 4e-3
    assert set(KINDS.get(case, "").split()) <= set(blobs.kinds(case))


def test_a_wide_roi_align_runs_in_steps(blobs):
    assert {stage.parameters.step for stage in blobs.blob("roi-align-wide").stages} == {0, 1, 2}


def test_detections_end_with_a_marker(blobs):
    ((got, wanted),) = blobs.outputs("ssd")
    assert (wanted[0, 0, :, 0] == -1).any()
    assert got[0, 0, :, :2].tolist() == wanted[0, 0, :, :2].tolist()


def test_suppression_gives_only_the_rows_that_it_found(blobs):
    ((got, wanted),) = blobs.outputs("nms-centres")
    assert got.tolist() == wanted.tolist() and len(got) < 3 * 6


def test_a_mode_that_the_compiler_ignores_is_refused(blobs):
    assert "would average" in blobs.run.task("compile", "refused-ps-roi-bilinear")["reason"]


def test_volumes_that_the_compiler_does_not_split(blobs):
    """irforge never leads to these stages, which take an input with its channels innermost."""
    in_toolchain("myriad", "python", "-c", STOCK_COMPILER, cwd=blobs.project.root)
    compiled = stages.read(next((blobs.project / "stock").glob("*.blob")).read_bytes().partition(b"\n")[2])
    assert {"ConvolutionND", "PoolND"} <= {stage.kind for stage in compiled.stages}
    arrays = np.load(blobs.project / "stock-volumes.npz")
    got = Emulator(compiled).run({"x0": np.moveaxis(arrays["x0"], 1, -1)})
    for name in ("y0", "y1"):
        assert np.abs(np.moveaxis(got[name], -1, 1) - arrays[name]).max() < 2e-3 * np.abs(arrays[name]).max()


def test_the_prior_grid(blobs):
    """Only the compilers of earlier releases write this stage."""
    arrays = np.load(blobs.project / "detectron-PriorGridGenerator.npz")
    site = SimpleNamespace(p=SimpleNamespace(grid_w=0, grid_h=0, stride_x=0, stride_y=0), shape=arrays["y0"].shape)
    got = KERNELS["ExpPriorGridGenerator"].function(site, arrays["x0"], arrays["x1"], arrays["x2"])
    assert np.allclose(got.reshape(site.shape) + 1, arrays["y0"])


@pytest.mark.parametrize("case", KINDS)
def test_damaged_parameters_end_quickly_and_clearly(blobs, case):
    compiled, arrays = blobs.blob(case), dict(np.load(blobs.project / f"{case}.npz"))
    for stage in (stage for stage in compiled.stages if stage.kind in KINDS[case].split()):
        for key, value in vars(stage.parameters).copy().items():
            for wrong in {int: (0, -1, 2**31 - 1, 30000), float: (0.0, -1.0, 1e30, np.nan)}.get(type(value), [()]):
                setattr(stage.parameters, key, wrong)
                with contextlib.suppress(BadBlob, NotCovered):
                    Emulator(compiled).run(arrays)
            setattr(stage.parameters, key, value)
