"""The firmware's rules: each refuses a stage that breaks it, and none refuses a blob that others ship."""

import struct
from types import SimpleNamespace

import numpy as np
import pytest

import irforge
from converters.targets.myriad.blob import firmware
from converters.targets.myriad.blob import stages as blob
from converters.targets.myriad.blob.header import WIDTHS
from irforge.converters.targets.myriad.failures import FIRMWARE_WANTS
from tests import networks
from tests.networks import node

pytestmark = pytest.mark.tier("quick")

PICTURE = (1, 4, 6, 8)
WINDOW = {"kernel_x": 3, "kernel_y": 3, "stride_x": 1, "stride_y": 1, "pad_x": 1, "pad_y": 1}


def tensor(shape=PICTURE, axes=None, type="FP16", within=None, offset=0):
    """`within` is the shape of the tensor that it is a part of."""
    strides = np.cumprod([WIDTHS[type], *(within or shape)[:0:-1]])[::-1].tolist()
    axes, place = axes or {1: "C", 2: "NC", 3: "CHW", 4: "NCHW"}[len(shape)], blob.Address("bss", offset)
    return blob.Buffer(type, axes, tuple(shape), tuple(strides), place, place)


def stage(kind, *inputs, output=None, **parameters):
    inputs = inputs or (tensor(),)
    return blob.Stage(7, kind, "shave", SimpleNamespace(**parameters), inputs, (output or inputs[0],))


def accelerated(kind, *inputs, **own):
    own = {"mode": 0, "kernel_x": 3, "kernel_y": 3, "stride": 1} | own
    return stage(kind, *inputs, operations=[SimpleNamespace(**own)])


def rules_broken(*stages):
    return [found.rule for found in firmware.broken(blob.Blob(b"", None, list(stages), {}))]


PART, INTERLEAVED, INTEGERS = tensor(within=(1, 4, 6, 9)), tensor(axes="NHWC"), tensor(type="I32")
# For each rule, a stage that keeps all of them, and one that breaks just that rule.
PAIRS = {
    "accelerator_order": [accelerated("HwPooling", own) for own in (tensor(axes="NHCW"), INTERLEAVED)],
    "aligned": [accelerated("HwPooling", tensor(offset=n)) for n in (32, 8)],
    "arithmetic_types": [stage("Sum", INTEGERS, INTEGERS, then=n) for n in (-1, 6)],
    "axis_fits": [stage("SoftMax", tensor((2, 51201)), axis=n) for n in (1, 0)],
    "best_fit": [stage("TopK", tensor((n,)), axis=0, sort=1) for n in (8533, 8534)],
    "broadcasts": [stage("Sum", tensor(), tensor((n, 8))) for n in (1, 4)],
    "channels_fit": [stage("ScaleShift", tensor((1, n)), *[tensor((n,))] * 2) for n in (12800, 12801)],
    "compact_output": [stage("Upsampling", tensor((1, 4, 6, 5), within=(1, 4, 6, n))) for n in (8, 9)],
    "convolution_fits": [accelerated("HwConvolution", tensor((1, 32, 6, 8)), mode=n) for n in (1, 0)],
    "dense": [stage("InnerLRN", own) for own in (tensor(), PART)],
    "dense_if_interleaved": [stage("Normalize", own) for own in (PART, PART._replace(axes="NHWC"))],
    "dense_input": [stage("Gather", own, INTEGERS) for own in (tensor(), PART)],
    "dense_lines": [stage("SoftMax", tensor((5,))._replace(strides=(n,)), axis=0) for n in (2, 4)],
    "dense_output": [stage("RegionYolo", PART, output=own) for own in (tensor(), PART)],
    "even_planes": [stage("Relu", own) for own in (PART, tensor(within=(1, 4, 7, 8)))],
    "few_regions": [stage("ROIPooling", output=tensor((n, 4, 2, 2))) for n in (1024, 1025)],
    "image_size": [stage("Proposal", tensor(), tensor(), tensor((1, n))) for n in (4, 6)],
    "integer_indices": [stage("Gather", tensor(), own) for own in (INTEGERS, tensor())],
    "is_sorted": [stage("TopK", output=tensor((1, 4, 6, n)), axis=0, sort=0) for n in (1, 2)],
    "kernel_unlike_input": [stage("AvgPool", tensor((1, 4, 3, n)), **WINDOW) for n in (4, 3)],
    "matrices": [stage("GEMM", tensor(), tensor(), transpose_a=n) for n in (0, 1)],
    "nearest": [stage("Resample", mode=n) for n in (0, 1)],
    "not_global": [stage("MaxPool", tensor((1, 4, 2, n)), output=tensor((1, 4, 1, 1)), **WINDOW) for n in (3, 2)],
    "one_item": [stage("Pad", tensor((n, 4, 6, 8))) for n in (1, 2)],
    "picture": [stage("Convolution", own) for own in (INTERLEAVED, tensor(axes="NHCW"))],
    "picture_or_table": [stage("GRN", tensor(shape)) for shape in ((2, 3), (3,))],
    "planar": [stage("ROIAlign", own) for own in (tensor(), INTERLEAVED)],
    "planar_if_onnx": [stage("Interp", INTERLEAVED, mode=n) for n in (1, 3)],
    "pooling_fits": [accelerated("HwPooling", tensor((1, 16, 9, n)), mode=4) for n in (1360, 1368)],
    "same_but_for_the_axis": [
        stage("GatherElements", tensor(), INTEGERS, output=tensor((1, 4, 2, 8)), axis=n, row_indices=0) for n in (2, 3)
    ],
    "same_channels": [stage("Resample", output=tensor((1, n, 12, 16)), mode=0) for n in (4, 8)],
    "same_order": [stage("Convert", output=own) for own in (INTEGERS, INTERLEAVED)],
    "same_shape": [stage("Copy", output=own) for own in (PART, tensor((1, 4, 8, 6)))],
    "same_strides": [stage("MVN", PART, output=own) for own in (PART, tensor())],
    "same_type": [stage("Permute", output=own) for own in (tensor(), INTEGERS)],
    "several_scores": [stage("CTCDecoder", tensor((1, 1, n))) for n in (2, 1)],
    "vector_fits": [accelerated("HwFullyConnected", mode=1, input_count=n) for n in (512, 514)],
    "windows_inside": [stage("MaxPool", **WINDOW | {"pad_x": n}) for n in (2, 3)],
}


@pytest.mark.parametrize("name", PAIRS)
def test_a_rule_holds_up_to_its_limit(name):
    assert [rules_broken(own) for own in PAIRS[name]] == [[], [name]]


def test_every_rule_has_a_case_and_words():
    assert {rule.__name__ for rules in firmware.RULES.values() for rule, _ in rules} == {*PAIRS} == {*FIRMWARE_WANTS}


def test_a_stage_beside_the_accelerator_is_checked():
    host = PAIRS["aligned"][0]._replace(beside=PAIRS["even_planes"][1])
    assert rules_broken(host) == ["even_planes"]


def test_shipped_blobs_keep_every_rule(corpus):
    found = [list(firmware.broken(blob.read(path.read_bytes()))) for path in corpus.glob("blob/*/*.blob")]
    assert found and not any(found)


@pytest.mark.tier("main")
def test_every_command_refuses_a_blob_that_breaks_one(project):
    nodes = [node("Constant", [], ["k"], value_ints=[3]), node("TopK", ["x", "k"], ["y", "places"], sorted=0)]
    networks.save(project / "m.onnx", nodes, {"x": [2, 9]}, ["y"], {})
    project.manifest('[models.m]\nonnx_model = "m.onnx"\ntargets = ["MYRIAD"]').run("compile")
    content = (project / "cache/blobs/m/FP16/MYRIAD/m.blob").read_bytes()
    (ranking,) = (own for own in blob.read(content).stages if own.kind == "TopK")
    words = [struct.pack("<5i", *(vars(ranking.parameters) | {"sort": sort}).values()) for sort in (1, 0)]
    assert content.count(words[0]) == 1
    project.write("bad.blob", content.replace(*words))

    wanted = f"at stage {ranking.number} (TopK of [2, 9]): TopK.cpp wants a sorted result, unless k is 1"
    runs = [project.run(command, "bad.blob", expect=1) for command in ("inspect", "run")]
    runs.append(project.manifest('[models.m]\nmodel = "bad.blob"\ntargets = ["MYRIAD"]').run("compile", expect=1))
    for text in (" ".join(run.text.split()) for run in runs):
        assert wanted in text and "Build it from its model" in text
    assert not irforge.Blob(project / "bad.blob").inspect()["fits"]
