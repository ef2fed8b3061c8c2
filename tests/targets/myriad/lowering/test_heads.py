"""The tails of today's detectors, and other operations that the compiler lacks, from an ONNX file to a verdict."""

import numpy as np
import onnx
import onnx.parser
import onnx.reference
import pytest

import irforge
from tests.project import Project
from tests.targets.myriad.cases import selected
from tests.targets.myriad.emulator import blob_cases
from tests.targets.myriad.emulator.blob_kit import Blobs

pytestmark = pytest.mark.xdist_group("heads")

_CANDIDATES = """
    unit = Sigmoid(x)
    sizes = Constant<value_ints = [4, 2]>()
    boxes, classes = Split<axis = 2>(unit, sizes)
    scores = Transpose<perm = [0, 2, 1]>(classes)
"""
_SUPPRESSED = f"""{_CANDIDATES}
    most = Constant<value_ints = [30]>()
    overlap = Constant<value_floats = [0.4]>()
    least = Constant<value_floats = [0.6]>()
    kept = NonMaxSuppression<center_point_box = 1>(boxes, scores, most, overlap, least)
    one = Constant<value_int = 1>()
    two = Constant<value_int = 2>()
    cells = Gather<axis = 1>(kept, two)
"""
MODELS = {
    "atan": "(float[1, 3, 8, 8] x) => (float[] y) { wide = Exp(x) far = Div(x, wide) y = Atan(far) }",
    "constant_gather_nd": """(float[1, 4] x) => (float[] y) {
        mask = Constant<value = float[1, 4] {1, 0, 1, 1}>()
        places = Constant<value = int64[1, 4, 2] {0, 3, 0, 1, 0, 2, 0, 0}>()
        picked = GatherND(mask, places)
        y = Add(x, picked)
    }""",
    "volumes": f"""(float[1, 2, 4, 6, 6] x) => (float[] y) {{
        kernel = Constant<value = float[2, 2, 2, 3, 3] {{ {", ".join(map(str, np.cos(range(72)) / 4))} }}>()
        smaller = Conv<pads = [0, 1, 1, 1, 1, 1]>(x, kernel)
        y = ConvTranspose<strides = [2, 2, 2]>(smaller, kernel)
    }}""",
    "grid_sample": """(float[1, 3, 8, 8] x, float[1, 5, 7, 2] grid) => (float[] y) {
        y = GridSample<align_corners = 1>(x, grid)
    }""",
    "integer_tile": """(float[1, 20, 1] x, float[1, 20, 4] boxes) => (float[] y) {
        count = Constant<value_ints = [5]>()
        sizes = Constant<value_ints = [1, 5, 4]>()
        best, places = TopK<axis = 1>(x, count)
        spread = Expand(places, sizes)
        y = GatherElements<axis = 1>(boxes, spread)
    }""",
    "scatter_at_the_maximum": """(float[16, 1] x, float[16, 4] rows) => (float[] y) {
        zeros = Constant<value = float[1, 4] {0, 0, 0, 0}>()
        place = ArgMax(x)
        y = ScatterND(rows, place, zeros)
    }""",
    "top_pairs": """(float[1, 4000] x, float[1, 1000, 4] boxes) => (float[] y) {
        count = Constant<value_ints = [20]>()
        classes = Constant<value_int = 4>()
        last = Constant<value_ints = [2]>()
        gain = Constant<value_float = 8.0>()
        sharp = Mul(x, gain)
        scores = Softmax(sharp)
        best, places = TopK(scores, count)
        cells = Div(places, classes)
        flat = Reshape(cells, count)
        chosen = Gather<axis = 1>(boxes, flat)
        labels = Mod(places, classes)
        numbers = Cast<to = 1>(labels)
        score = Unsqueeze(best, last)
        label = Unsqueeze(numbers, last)
        y = Concat<axis = 2>(chosen, score, label)
    }""",
    "spectrogram": """(float[1, 1600, 1] x) => (float[] y) {
        step = Constant<value_int = 160>()
        size = Constant<value_int = 400>()
        window = HannWindow(size)
        y = STFT(x, step, window)
    }""",
    "constant_output": "(float[2, 3] x) => (float[] y, int64[2] sizes) { y = Relu(x) sizes = Shape(x) }",
    "nms_tail": f"(float[1, 64, 6] x) => (float[1, N, 6] y) {{ {_SUPPRESSED} y = Gather<axis = 1>(unit, cells) }}",
    "nms_padded": f"""(float[1, 64, 6] x) => (float[1, 70, 6] y) {{ {_SUPPRESSED}
        flat = Constant<value_ints = [-1]>()
        none = Constant<value_ints = [0]>()
        room = Constant<value_ints = [420]>()
        table = Constant<value_ints = [1, 70, 6]>()
        rows = Gather<axis = 1>(unit, cells)
        values = Reshape(rows, flat)
        size = Shape(values)
        spare = Sub(room, size)
        margins = Concat<axis = 0>(none, spare)
        longer = Pad(values, margins)
        y = Reshape(longer, table)
    }}""",
    "nms_lists": f"""(float[1, 64, 6] x) => (float[1, N, 4] y, int64[N] labels, int64[1] count) {{ {_SUPPRESSED}
        y = Gather<axis = 1>(boxes, cells)
        labels = Gather<axis = 1>(kept, one)
        count = Shape(cells)
    }}""",
}
REFUSED = {
    "nms_mean": f"""(float[1, 64, 6] x) => (float[1, 1, 6] y) {{ {_SUPPRESSED}
        rows = Gather<axis = 1>(unit, cells)
        y = ReduceMean<axes = [1]>(rows)
    }}""",
}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return Project(tmp_path_factory.mktemp("heads"))


@pytest.fixture(scope="module")
def built(project):
    manifest = '[defaults]\ntargets = ["MYRIAD"]\n'
    for name, text in (MODELS | REFUSED).items():
        model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 17]> {name} {text}')
        onnx.save(model, project / f"{name}.onnx")
        manifest += f'[models.{name}]\nonnx_model = "{name}.onnx"\n'
    return project.manifest(manifest).run(expect=None)


def both(project, name, x):
    """The blob's outputs, and the source's."""
    source = onnx.reference.ReferenceEvaluator(str(project / f"{name}.onnx"))
    got = irforge.Blob(project / f"cache/blobs/{name}/FP16/MYRIAD/{name}.blob").run({"x": x})
    return got, dict(zip(source.output_names, source.run(None, {"x": x}), strict=True))


@pytest.mark.parametrize("name", MODELS)
def test_it_passes_by_emulation(built, name):
    assert built.task("compile", name)["status"] == "built", built.task("compile", name)["reason"]
    task = built.task("validate", name)
    assert (task["status"], task["ran_on"]) == ("built", "emulator"), task["reason"]


@pytest.mark.parametrize("shift", [0, -9])
def test_rows_past_the_last_are_minus_one(project, built, shift):
    x = (np.random.default_rng(0).permutation(384).reshape(1, 64, 6) / 96 - 2 + shift).astype(np.float32)
    got, wanted = both(project, "nms_lists", x)
    (count,) = wanted["count"]
    assert bool(count) != bool(shift) and got["count"].tolist() == [count] and got["y"].shape == (1, 60, 4)
    assert got["labels"].tolist() == [*wanted["labels"], *[-1] * (60 - count)]
    np.testing.assert_allclose(got["y"][:, :count], wanted["y"], atol=1e-3)
    assert (got["y"][:, count:] == -1).all()
    assert "In y, labels, the blob has room for the most rows" in str(built.task("compile", "nms_lists")["notes"])


@pytest.mark.parametrize("name", ["nms_tail", "nms_padded", "top_pairs"])
def test_its_rows_are_matched_as_sets(built, name):
    assert built.task("validate", name)["metrics"]["matching"] > 0.9


def test_a_layer_that_mixes_the_rows_is_refused_by_name(built):
    assert "ReduceMean over a number of rows that depends on the data: y" in built.task("compile", "nms_mean")["reason"]


CASES = blob_cases.of("lowering.head_cases")


@pytest.fixture(scope="module")
def blobs(request, tmp_path_factory):
    return Blobs(tmp_path_factory.mktemp("forms"), "lowering.head_cases", selected(request, CASES))


@pytest.mark.parametrize("case", CASES)
def test_forms_that_only_an_ir_has(blobs, case):
    assert np.max(blobs.errors(case)) <= 3e-3
