"""Real public models, and the inputs that trip the stock tools."""

import shutil

import pytest

from tests import corpus_models as models
from tests.project import Project

pytestmark = [pytest.mark.tier("rest"), pytest.mark.xdist_group("corpus")]
BOTH = '[build]\ntargets = ["CPU", "MYRIAD"]\n[targets.MYRIAD]\nshaves = 6\ninput_precision = "U8"\n'
LENET = models.TEN["lenet"][0].partition("mo_params")[0]
IR = "c/ir/samplenet-cifar10/SampLeNet"

BUILDING = {
    "batch": LENET + "batch = 1\nmo_params.scale = 256",
    "batch-64": LENET + 'targets = ["CPU"]',
    "reversed": models.SAMPLENET
    + 'mo_params = { mean_values = [125, 100, 70], scale_values = [50, 60, 70] }\nmo_flags = ["reverse_input_channels"]',
    "cut": models.SAMPLENET + 'mo_params = { input = "conv2", output = "fc1" }\ntargets = ["CPU"]',
    "windows": "caffe_model = 'files\\windows.prototxt'\ncaffe_weights = 'c\\caffe\\samplenet-cifar10\\SampLeNet.caffemodel'",
    "windows-symbol": models.TEN["rnet-mxnet"][0].replace(" }", ', input_symbol = "files/windows.json" }'),
    "frozen-suffix": 'tf_model = "files/samplenet.pb.frozen"',
    "dynamic": 'tf_model = "c/tf/espcn-x2-frozen/ESPCN_x2.pb"\ntargets = ["CPU"]',
    "ready-ir": f'model = "{IR}.xml"',
    "ready-onnx": 'model = "c/onnx/mnist-8/model.onnx"',
    "ovc-tf": 'extends = "samplenet-tf"\nconverter = "ovc"\nmo_params = { mean_values = [1, 20, 90], layout = "nchw->nhwc" }',
    "ovc-lite": 'extends = "ultraface-lite"\nconverter = "ovc"\nmo_params = { batch = 1, scale = 128 }',
    "ovc-saved": 'extends = "saved"\nconverter = "ovc"',
    "golden-ark": models.TEN["pitch"][0]
    + '\nvalidate = { data = "c/kaldi/idlak-en-pitch-nnet1/generated/input.ark", '
    + 'expected = "c/kaldi/idlak-en-pitch-nnet1/generated/output.ark" }',
    "faces": models.TEN["ultraface-rfb"][0]
    + '\nmo_params = { mean_values = [127], scale_values = [128] }\nmo_flags = ["reverse_input_channels"]\nadapter = "boxes"\n'
    + 'validate = { data = "c/data/photos", preprocessing = [{ type = "letterbox" }], '
    + 'metrics = [{ type = "agreement", min = 1 }] }',
}
FAILING = {
    "no-shape": ('tf_model = "c/tf/espcn-x2-frozen/ESPCN_x2.pb"\ntargets = ["MYRIAD"]', "IteratorGetNext", "N, H, W", '"IteratorGetNext[1,224,224,1]"'),
    "means": (models.TEN["mnist"][0] + "\nmo_params.mean_values = [1, 2, 3]", "3 values, but Input3 has 1 channel", "models.toml:"),
    "no-cuts": (models.META, "Likely inputs: IteratorGetNext:0", "Likely outputs: NHWC_output"),
    "lone-meta": ('tf_meta = "files/fsrcnn_ckpt.meta"', "fsrcnn_ckpt.index", "fsrcnn_ckpt.data-00000-of-00001"),
    "no-variables": ('tf_model = "files/saved_model.pb"', "variables/ is missing"),
    "no-branch": ('onnx_model = "c/onnx/silero-vad/silero_vad_16k_op15.onnx"', "operation Conv", "input[1,512]"),
    "audio-ops": ('tf_model = "c/tf/kws-lstm-s-frozen/LSTM_S.pb"', "DecodeWav", 'input = "Mfcc:0['),
    "bin": (f'model = "{IR}.bin"', "SampLeNet.xml"),
    "old-ir": ('model = "files/old.xml"', "version 5", "too old", "source"),
    "half-bin": (f'model = "{IR}.xml"\nweights = "files/half.bin"', "half a download"),
    "pointer": ('onnx_model = "files/pointer.onnx"', "Git LFS pointer"),
    "half-caffe": (models.SAMPLENET.replace("c/caffe/samplenet-cifar10/SampLeNet.caffemodel", "files/half.caffemodel"), "half a download"),
    "half-mxnet": (models.TEN["rnet-mxnet"][0].replace("c/mxnet/mtcnn-rnet/det2-0001", "files/half").replace(" }", ', input_symbol = "files/windows.json" }'), "half a download"),
    "half-kaldi": ('kaldi_model = "files/half.nnet"', "half a download"),
    "wrong-key": ('tf_model = "c/onnx/mnist-8/model.onnx"', "is an ONNX model", "onnx_model"),
    "wrong-name": (models.TEN["mnist"][0] + '\nmo_params.output = "nothing"', '"nothing"'),
    "mxnet-no-shape": (models.TEN["rnet-mxnet"][0].partition("\n")[0] + '\ntargets = ["MYRIAD"]', "data[1,3,24,24]"),
    "typo": ('onnx_model = "c/onnx/mnist-8/modle.onnx"', 'Did you mean "model.onnx"'),
}  # fmt: skip
PASSING = models.TEN | models.OTHERS | models.REPAIRED | BUILDING


@pytest.fixture(scope="module")
def built(corpus, tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("corpus")).with_corpus()
    for name, source in (
        ("prototxt", "caffe/samplenet-cifar10/SampLeNet.prototxt"),
        ("json", "mxnet/mtcnn-rnet/det2-symbol.json"),
    ):
        project.write(
            f"files/windows.{name}", b"\xef\xbb\xbf" + (corpus / source).read_bytes().replace(b"\n", b"\r\n\r\n")
        )
    for source in ("ir/*/*.bin", "caffe/samplenet*/*.caffemodel", "mxnet/mtcnn*/*.params", "kaldi/*pitch*/*.nnet"):
        (path,) = corpus.glob(source)
        project.write(f"files/half{path.suffix}", path.read_bytes()[: path.stat().st_size // 2])
    for source in ("tf/fsrcnn-small-x2-meta/fsrcnn_ckpt.meta", "tf/samplenet-savedmodel/saved_model.pb"):
        shutil.copy(corpus / source, project / "files")
    shutil.copy(corpus / "tf/samplenet-cifar10-frozen/samplenet.pb", project / "files/samplenet.pb.frozen")
    project.write("files/old.xml", '<?xml version="1.0"?>\n<net name="n" version="5"><layers/></net>')
    project.write("files/pointer.onnx", "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n")
    project.manifest(BOTH + models.manifest(PASSING | FAILING | {"blob": f'model = "{IR}.blob"\ntargets = ["MYRIAD"]'}))
    return project, project.run(expect=1)


@pytest.mark.parametrize("name", PASSING)
def test_correct_models_validate(built, name):
    tasks = [task for task in built[1].tasks if task["model"] == name]
    assert not [task["reason"] for task in tasks if task["status"] == "failed"]
    assert {task["status"] for task in tasks if task["step"] == "validate"} <= {"built", "restored"}
    assert all("max_abs_error" in task["metrics"] for task in tasks if task["step"] == "validate")


@pytest.mark.parametrize("name", models.TEN)
def test_blobs_are_no_longer_than_the_stock_route_makes_them(built, name):
    blob = pytest.importorskip("depthai").OpenVINO.Blob(built[0] / f"cache/blobs/{name}/FP16/MYRIAD/{name}.blob")
    assert blob.stageCount <= 1.1 * models.TEN[name][1]


@pytest.mark.parametrize("name", FAILING)
def test_failures_say_what_is_wrong(built, name):
    (reason,) = [task["reason"] for task in built[1].tasks if task["model"] == name and task["status"] == "failed"]
    assert all(words in reason for words in FAILING[name][1:]), reason
    assert len(reason.splitlines()) <= 8 and "/store/tmp/" not in reason


@pytest.mark.parametrize("name", models.TEN)
def test_the_blobs_themselves_run(built, name):
    assert built[1].task("validate", name, "MYRIAD")["ran_on"] == "emulator"


def test_what_the_build_says(built):
    project, run = built
    assert "became 1" in run.task("compile", "saved", "MYRIAD")["notes"][0]
    assert "raw 0 to 255" in run.task("compile", "mnist", "MYRIAD")["notes"][0]
    assert "version 5.0, 14 stages, 12 shaves; inputs data [1, 3, 32, 32]" in run.task("convert", "blob")["reason"]
    assert (run.task("validate", "blob", "MYRIAD")["status"], run.task("validate", "blob", "MYRIAD")["evidence"]) == (
        "failed",
        "none",
    )
    assert "version 6.0, not 5.0" in run.task("validate", "blob", "MYRIAD")["reason"]
    assert project.sidecar("batch")["inputs"][0]["shape"] == [1, 1, 28, 28]
    formula = project.sidecar("reversed")["inputs"][0]["preprocessing"]["formula"]
    assert formula == "(reverse_channels(x) - [125.0, 100.0, 70.0]) / [50.0, 60.0, 70.0]"
    assert (
        project.outputs("windows.bin")["cache/ir/windows/FP16/windows.bin"]
        == project.outputs("samplenet.bin")["cache/ir/samplenet/FP16/samplenet.bin"]
    )
