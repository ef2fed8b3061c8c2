"""What a project holds, and what is imported into one: through the commands, in this process."""

import functools
import gzip
import hashlib
import json
import shutil
import tomllib
from pathlib import Path

import pytest
import yaml

from irforge.base.errors import ConfigError
from irforge.engine.store import entry
from irforge.spec.manifest import mo_syntax
from irforge.spec.manifest.devices import parse_device, split_targets
from irforge.ui import cli
from tests.fuzz import damage
from tests.project import ROOT, Project

pytestmark = pytest.mark.tier("quick")

MANIFEST = """
[build]
targets = ["CPU", "stick"]
limits = { seeded_samples = 1000 }
[release]
name = "cam"
[targets.stick]
device = "MYRIAD"
shaves = 6
input_precision = { image = "U8" }
device_config = { MYRIAD_ENABLE_HW_ACCELERATION = "YES" }
[defaults]
timeout = 60
mo_params = { mean_values = "image[1,2,3]", scale_values = [127.5], layout = "image(nchw->nhwc)" }
[models.m]
onnx_model = "models/digits.onnx"
mo_params = { input = "image[1,1,8,8]{f32},k[2]->[1 2]", output = "prob,conv:0" }
mo_flags = ["reverse_input_channels"]
adapter = { type = "classification" }
labels = "models/digits-labels.txt"
targets = ["HETERO:GPU,CPU", "MULTI:CPU(2),GPU.1", "MYRIAD.1.2-ma2480", { name = "OAK", shaves = 4 }]
inputs = [{ name = "image", type = "INPUT", layout = "NCHW" }]
objective = "smallest"
candidates = { a.mo_params.scale_values = [9], b = {} }
[models.m.validate]
data = "models/digits-images.npy"
annotation = "models/digits-classes.npy"
samples = 10
preprocessing = [{ type = "resize", size = 8 }, { type = "normalization", mean = [1], std = [2] }]
metrics = [{ type = "accuracy", top_k = 1, min = 0.9 }]
[models.n]
caffe_model = "models/digits.prototxt"
caffe_weights = "models/digits.caffemodel"
mo_params = { input_shape = "[1,1,8,8]" }
precisions = ["FP16", "FP32"]
"""


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Runs with no toolchain to be had, and raises what the command line would print as an error."""
    Project(tmp_path).with_examples()
    monkeypatch.setenv("IRFORGE_TOOLCHAINS", "/proc/nowhere")

    def run(*arguments):
        status = cli._dispatch(list(arguments))
        said = "".join(capsys.readouterr())
        assert "Traceback" not in said and "bug in irforge" not in said, said[-300:]
        if status == 3:
            raise ConfigError(said)

    return run


def toml(content):
    def plain(value):
        if isinstance(value, dict):
            return "{" + ", ".join(f"{json.dumps(key)} = {plain(own)}" for key, own in value.items()) + "}"
        if isinstance(value, list):
            return f"[{', '.join(map(plain, value))}]"
        return (
            "1979-05-27"
            if value is None
            else repr(value)
            if isinstance(value, float)
            else json.dumps(value, ensure_ascii=False)
        )

    return "".join(f"{json.dumps(key)} = {plain(value)}\n" for key, value in content.items())


def test_the_manifest(fuzz, command):
    def parse(content):
        Path("models.toml").write_bytes(content)
        command("plan")

    values = damage.written(toml, tomllib.loads(MANIFEST))
    assert fuzz(
        parse,
        MANIFEST.encode(),
        lambda chance: values(chance) if chance.randrange(5) else damage.text(MANIFEST.encode(), chance),
        80,
    )


SYNTAX = [
    (mo_syntax.shapes, "a[1,?,2..5,-1],b(3 4)"),
    (mo_syntax.cuts, "0:a[1,3]{f32},b:1[2]->[1.5 2],c->true"),
    (mo_syntax.channel_values, "a[1.5,2,3],b(4)"),
    (mo_syntax.layouts, "a(nchw->nhwc),b([n,c,...])"),
    (lambda text: [parse_device(own) for own in split_targets(text)], "MULTI:CPU(2),MYRIAD.1.2-ma2480;GPU.1,NPU"),
]


@pytest.mark.parametrize("index", range(len(SYNTAX)))
def test_mo_params_and_device_lists(fuzz, index):
    read, sound = SYNTAX[index]

    def parse(content):
        try:
            json.dumps(read(content.decode(errors="replace")), allow_nan=False)
        except ValueError as error:  # The manifest's reader adds the file, the line and the key.
            assert not str(error).startswith(("invalid literal", "could not convert", "Exceeds", "Out of range")), error
            raise ConfigError(str(error)) from None

    assert fuzz(parse, sound.encode(), functools.partial(damage.text, sound.encode()), 200)


def test_variables(fuzz, command):
    Path("models.toml").write_text('[models.m]\nonnx_model = "models/digits.onnx"')
    sound = ["target=CPU,MYRIAD", "model=m*", "precision=FP16", "shard=1/2", "jobs=2", "force=1", "version=1.4"]

    def damaged(chance):
        name, _, value = chance.choice(sound).partition("=")
        return [f"{name}={damage.text(value.encode(), chance).decode(errors='replace').replace(chr(0), '')}"]

    assert fuzz(lambda given: command("plan", *given), sound[:4], damaged, 40)


def test_a_device_config_file(fuzz, command):
    Path("models.toml").write_text(
        '[models.m]\nonnx_model = "models/digits.onnx"\ndevice_config = "d.yml"\ntargets = ["CPU"]'
    )
    content = {"CPU": {"ENFORCE_BF16": "NO", "CPU_THREADS_NUM": 2, "CPU_THROUGHPUT_STREAMS": "CPU_THROUGHPUT_AUTO"}}

    def parse(content):
        Path("d.yml").write_bytes(content)
        command("plan")

    assert fuzz(parse, yaml.safe_dump(content).encode(), damage.written(yaml.safe_dump, content), 30)


def test_the_lock(fuzz, command):
    Path("models.toml").write_text((ROOT / "models.toml").read_text().partition("[models.digits-tf]")[0])
    lock = json.loads((ROOT / "models.lock").read_text())
    lock["artifacts"] = {task: record for task, record in lock["artifacts"].items() if "caffe" in task}

    def parse(content):
        Path("models.lock").write_bytes(content)
        command("plan", "--check")

    assert fuzz(parse, json.dumps(lock).encode(), damage.written(json.dumps, lock), 40)


def test_store_entries(fuzz):
    content = {"files": {"a/b": {"digest": "0" * 64, "size": 1}}, "data": {"notes": [1]}}

    def parse(body):
        entry.check_format(body, "store")
        found = entry.decode("key", hashlib.sha256(b"key" + body).hexdigest().encode() + b"\n" + body)
        assert not found or all(file.size >= 0 and ".." not in name.split("/") for name, file in found.files.items())

    body = damage.written(json.dumps, content)
    assert fuzz(
        parse,
        json.dumps(content).encode(),
        lambda chance: body(chance) if chance.randrange(9) else damage.text(b"1", chance),
        200,
    )


LAUNCHER = {
    "framework": "dlsdk",
    "device": "MYRIAD",
    "tags": ["FP16"],
    "onnx_model": "models/digits.onnx",
    "adapter": {"type": "classification"},
    "mo_params": {"mean_values": "(127.5)", "data_type": "FP16"},
    "mo_flags": ["reverse_input_channels"],
    "inputs": [{"name": "image", "type": "INPUT", "layout": "NCHW"}],
    "num_requests": "2",
    "batch": 1,
}
DATASET = {
    "name": "digits",
    "data_source": "models",
    "annotation_conversion": {"converter": "imagenet", "annotation_file": "models/digits-labels.txt"},
    "preprocessing": [{"type": "resize", "size": 8}, {"type": "normalization", "mean": "(1, 2)", "std": [3]}],
    "metrics": [{"name": "top1", "type": "accuracy", "top_k": 1}],
}
CHECKER = {"models": [{"name": "net", "launchers": [LAUNCHER], "datasets": [DATASET]}]}
# Importing downloads nothing, so this address is only text.
FILE = {"name": "net.tar.gz", "size": 9, "checksum": "0" * 96, "source": "http://127.0.0.1/net.tar.gz"}
ZOO = {
    "files": [FILE],
    "framework": "onnx",
    "postprocessing": [
        {"$type": "unpack_archive", "file": "net.tar.gz"},
        {"$type": "regex_replace", "file": "net.onnx", "pattern": "a+", "replacement": "b", "count": 1},
    ],
    "input_info": [{"name": "image", "shape": [1, 3, 8, 8], "layout": "NCHW"}],
    "model_optimizer_args": [
        "--input_model=$dl_dir/net.onnx",
        "--mean_values=image[1,2,3]",
        "--reverse_input_channels",
    ],
    "description": "A net. It is small.",
}
IMPORTS = {
    "config.yml": (CHECKER, ["config.yml"]),
    "zoo/model.yml": (ZOO, ["zoo"]),
    "zoo/accuracy-check.yml": (CHECKER, ["zoo"]),
    "definitions.yml": ({"launchers": [LAUNCHER], "datasets": [DATASET]}, ["config.yml", "-d", "definitions.yml"]),
}


@pytest.mark.parametrize("name", IMPORTS)
def test_importing(fuzz, command, name):
    content, arguments = IMPORTS[name]
    Path("zoo").mkdir()
    for other in ("config.yml", "zoo/model.yml"):
        Path(other).write_text(yaml.safe_dump(IMPORTS[other][0]))

    def parse(content):
        Path("models.toml").write_text("")
        Path(name).write_bytes(content)
        command("import", *arguments)
        tomllib.loads(Path("models.toml").read_text())

    fuzz(parse, yaml.safe_dump(content).encode(), damage.written(yaml.safe_dump, content), 20)


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("released")).with_examples()
    project.manifest(
        (ROOT / "irforge/starter/models.toml")
        .read_text()
        .replace("[models.digits]", '[models.digits]\nconverter = "ovc"')
    )
    project.run("release", "version=1", "target=MYRIAD")
    report = json.loads((project / "cache/reports/last-run.json").read_text())
    shutil.unpack_archive(next((project / "cache/release").glob("*.tar.gz")), project / "unpacked", filter="data")
    (top,) = (project / "unpacked").iterdir()
    return (
        project.root,
        report,
        {str(path.relative_to(top)): path.read_bytes() for path in top.rglob("*") if path.is_file()},
    )


@pytest.mark.tier("main")
@pytest.mark.xdist_group("fuzz-released")
def test_a_saved_report(fuzz, command, released, monkeypatch):
    monkeypatch.chdir(released[0])

    def parse(content):
        Path("other.json").write_bytes(content)
        command("diff", "other.json", "target=MYRIAD")

    assert fuzz(parse, json.dumps(released[1]).encode(), damage.written(json.dumps, released[1]), 30)


@pytest.mark.tier("main")
@pytest.mark.xdist_group("fuzz-released")
def test_a_bundle(fuzz, command, released, monkeypatch):
    monkeypatch.chdir(released[0])
    files = released[2]
    provenance = damage.written(json.dumps, json.loads(files["provenance.json"]))

    def packed(text):
        """With checksums that agree, so that the provenance is read and compared."""
        sums = files["SHA256SUMS"].replace(
            *(hashlib.sha256(own).hexdigest().encode() for own in (files["provenance.json"], text))
        )
        return damage.tar(
            {f"top/{name}": own for name, own in (files | {"provenance.json": text, "SHA256SUMS": sums}).items()}
        )

    def parse(content):
        Path("other.tar.gz").write_bytes(gzip.compress(content, 1))
        command("verify", "other.tar.gz")
        command("diff", "other.tar.gz", "target=MYRIAD")

    sound = packed(files["provenance.json"])
    assert fuzz(
        parse,
        sound,
        lambda chance: packed(provenance(chance)) if chance.randrange(4) else damage.binary(sound, chance),
        30,
    )
