"""The components of Kaldi's nnet1 that Model Optimizer does not read by itself, against nnet-forward."""

import numpy as np
import pytest

from tests.project import Project, in_toolchain

pytestmark = [pytest.mark.tier("rest"), pytest.mark.xdist_group("nnet1")]
BOTH = '[build]\ntargets = ["CPU", "MYRIAD"]\n[defaults]\nprecisions = ["FP32"]\n'
RANDOM = np.random.default_rng(0)


def numbers(*shape):
    rows = np.atleast_2d(RANDOM.normal(size=shape) * 0.7)
    return "[ " + "\n".join(" ".join(f"{value:.4f}" for value in row) for row in rows) + " ]"


def splice(*offsets):
    return f"<Splice> {4 * len(offsets)} 4 [ {' '.join(map(str, offsets))} ]"


def linear(width):
    return f"<LinearTransform> 4 {width} <LearnRateCoef> 1 {numbers(4, width)}"


def lstm(width):
    weights = (numbers(*shape) for shape in [(20, width), (20, 4), [20], [5], [5], [5], (4, 5)])
    return f"<LstmProjected> 4 {width} <CellDim> 5 {' '.join(weights)}"


def network(*components):
    return "<Nnet>\n" + "".join(f"{component}\n<!EndOfComponent>\n" for component in components) + "</Nnet>\n"


def parallel(width, first, second):
    return f"<ParallelComponent> {width} 8 <NestedNnetCount> 2 <NestedNnet> 1 {network(first)} <NestedNnet> 2 {network(second)} </ParallelComponent>"


TANH = "<Tanh> 4 4"
BUILDING = {
    "layers": [
        linear(4),
        "<ParametricRelu> 4 4 <AlphaLearnRateCoef> 0 <BetaLearnRateCoef> 0 [ 1.5 0 -1 0 ] [ 0.25 0.5 2 0 ]",
        "<Dropout> 4 4 <DropoutRate> 0.5",
        linear(4),
        TANH,
        "<HiddenSoftmax> 4 4",
        linear(4),
        "<LengthNormComponent> 4 4",
        f"<AffineTransform> 8 4 {numbers(8, 4)} {numbers(8)}",
        parallel(8, TANH, linear(4)),
        "<BlockSoftmax> 8 8 [ 3 5 ]",
    ],
    "gaps": [TANH, splice(-3, 0, 2, -1)],
    "stacked": [splice(-1, 0, 1), linear(12), TANH, splice(-2, 1), linear(8)],
    "delayed-lstm": [splice(2), lstm(4), TANH],
}
REFUSED = {
    "after-lstm": ([lstm(4), splice(-1, 0)], "after its LSTM"),
    "nested": ([parallel(12, TANH, splice(0, 1))], "inside a <ParallelComponent>"),
    "averaging": (["<AveragePoolingComponent> 2 4 <PoolSize> 2 <PoolStep> 2 <PoolStride> 1"], "<AveragePoolingComponent>"),
}  # fmt: skip


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    project, text = Project(tmp_path_factory.mktemp("nnet1")), BOTH + 'validate.data = "feats.ark"\n'
    project.write("feats.ark", "".join(f"u{count} {numbers(count, 4)}\n" for count in (20, 2, 9)))
    for name, components in (BUILDING | {name: own for name, (own, _) in REFUSED.items()}).items():
        path = project.write(f"{name}.nnet", network(*components))
        if name != "stacked":
            in_toolchain("kaldi", "nnet-copy", path, path)
        text += f'[models.{name}]\nkaldi_model = "{name}.nnet"\n'
    return project, project.manifest(text).run(expect=1)


@pytest.mark.parametrize("name", BUILDING)
def test_they_match_kaldi(built, name):
    assert not [task["reason"] for task in built[1].tasks if task["model"] == name and task["status"] == "failed"]
    assert built[1].task("validate", name, "CPU")["metrics"]["max_abs_error"] < 1e-4
    assert built[1].task("validate", name, "MYRIAD")["ran_on"] == "emulator"


@pytest.mark.parametrize(("name", "context"), [("gaps", (3, 2)), ("stacked", (3, 2)), ("delayed-lstm", (0, 2))])
def test_the_json_gives_the_context(built, name, context):
    state = built[0].sidecar(name, precision="FP32")["state"]
    assert (state["left_context"], state["frame_delay"]) == context


@pytest.mark.parametrize("name", REFUSED)
def test_what_cannot_be_built_is_named(built, name):
    assert REFUSED[name][1] in built[1].task("convert", name)["reason"]


def test_a_public_feature_transform_gives_its_recorded_outputs(corpus, project):
    folder = corpus / "kaldi/phonvoc-feature-transform-nnet1"
    run = project.manifest(f"""
        [models.transform]
        kaldi_model = "{folder}/final.feature_transform"
        targets = ["CPU", "MYRIAD"]
        validate = {{ data = "{folder}/generated/input.ark", expected = "{folder}/generated/output.ark" }}
    """).run()
    assert run.statuses == {"built"} and run.task("validate", target="MYRIAD")["ran_on"] == "emulator"
