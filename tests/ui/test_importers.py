"""`irforge add` and `irforge import`."""

import re
import shutil
import tomllib

from tests import servers


def models_of(project):
    return tomllib.loads((project / "models.toml").read_text("utf-8-sig"))["models"]


def test_add_recognises_content_finds_companions_and_keeps_the_file(project):
    before = "\ufeff# my comment\r\n[build]  # another\r\ntargets = ['CPU']".encode()
    project.with_examples().write("models.toml", before)
    (project / "models/digits.onnx").rename(project / "models/mystery.dat")
    sources = ["digits.prototxt", "digits.pb", "digits-symbol.json", "mystery.dat", "digits.nnet"]
    printed = project.run("add", *(f"models/{name}" for name in sources)).stdout
    assert (project / "models.toml").read_bytes().startswith(before)
    assert [{key: own[key] for key in own if key != "adapter"} for own in models_of(project).values()] == [
        {"caffe_model": "models/digits.prototxt", "caffe_weights": "models/digits.caffemodel"},
        {"tf_model": "models/digits.pb"},
        {"mxnet_weights": "models/digits-0000.params", "mo_params": {"input": "data[1,1,8,8]"}},
        {"onnx_model": "models/mystery.dat"},
        {"kaldi_model": "models/digits.nnet"},
    ]
    assert {own.get("adapter") for own in models_of(project).values()} == {"classification"}
    assert "# input: image [1, 8, 8, 1] FP32 NHWC" in printed and "Not inferred: the mean" in printed
    assert project.run("convert").statuses == {"restored"}


def test_add_refuses_what_is_no_model_and_writes_nothing(project):
    project.write("notes.txt", "hello")
    project.write("pointer.onnx", "version https://git-lfs.github.com/spec/v1\n")
    assert "none of the formats" in project.run("add", "notes.txt", expect=1).text
    assert "Git LFS" in project.run("add", "pointer.onnx", expect=1).text
    assert not (project / "models.toml").exists()


def test_accuracy_checker_with_prefixes_and_definitions(project):
    project.with_examples()
    project.write("data/val.txt", "seven.png 7\n")
    project.write("data/images/seven.png", (project / "models/seven.png").read_bytes())
    project.write("definitions.yml", """
        launchers:
          - {framework: dlsdk, adapter: classification}
        datasets:
          - name: digits
            data_source: images
            annotation_conversion: {converter: imagenet, annotation_file: val.txt}
            metrics: [{name: top1, type: accuracy, top_k: 1}]
    """)  # fmt: skip
    project.write("config.yml", """
        models:
          - name: my net
            launchers:
              - &first
                framework: dlsdk
                device: CPU
                onnx_model: digits.onnx
                mo_params: {mean_values: (127.5), scale: 127.5, data_type: FP32, generate_deprecated_IR_V7: yes}
                inputs: [{name: image, type: INPUT, layout: NCHW}]
              - {<<: *first, device: MYRIAD}
            datasets:
              - name: digits
                preprocessing: [{type: resize, size: 8, use_pillow: yes}, {type: sharpen}]
    """)  # fmt: skip
    printed = project.run("import", "config.yml", "-m", "models", "-s", "data", "-d", "definitions.yml").stdout
    assert set(re.findall(r"not carried over: (\S+):", printed)) == {
        "generate_deprecated_IR_V7",
        "preprocessing.resize.use_pillow",
        "preprocessing.sharpen",
    }
    run = project.run()
    assert [run.task("validate", "my-net", t, "FP32")["metrics"]["accuracy@top1"] for t in ("CPU", "MYRIAD")] == [1, 1]


def test_every_corpus_configuration_imports_or_says_why_not(project, corpus):
    files = sorted((corpus / "configs").rglob("*.yml"))
    printed = project.run("import", *files, expect=1).stdout
    refused = set(re.findall(r"configs/(\S+): \S+ is not imported: \w", printed))
    added = set(re.findall(r"configs/(\S+): added", printed))
    assert refused | added == {str(path.relative_to(corpus / "configs")) for path in files}
    assert {name.rpartition("/")[2] for name in refused - added} == {
        "model.yml",
        "faster_rcnn_resnet50_coco.yml",
        "mozilla-deepspeech-0.6.1.yml",
    }
    assert models_of(project)["yolo-v3-tiny-tf"]["tf_model"]["member"] == "yolo-v3-tiny-tf/yolo-v3-tiny-tf.pb"
    project.run("list")


def test_a_zoo_entry_builds_for_myriad(project, corpus, tmp_path):
    shutil.copytree(corpus / "caffe/mtcnn-pnet", tmp_path / "site")
    with servers.serve(tmp_path / "site") as (address, _):
        text = (corpus / "configs/omz_model_yml/mtcnn-p/model.yml").read_text()
        project.write("mtcnn-p/model.yml", re.sub(r"source: \S+/", f"source: {address}/", text))
        project.run("import", "mtcnn-p/model.yml")
        assert project.run("target=MYRIAD").task("validate")["evidence"] == "proxy"
    assert project.sidecar("mtcnn-p")["inputs"][0]["shape"] == [1, 3, 720, 1280]
