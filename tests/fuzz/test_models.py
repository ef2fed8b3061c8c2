"""Model files, and what holds them. tests/targets/myriad/test_blob_tools.py damages whole blobs, and runs them."""

import bz2
import functools
import json
import os
import shutil
import struct
import zipfile
from pathlib import Path
from types import SimpleNamespace

import onnx
import pytest

from converters.formats.caffe import outline as caffe_outline
from converters.formats.ir import sources
from converters.formats.tensorflow import training_graphs
from converters.formats.tflite import outline as tflite_outline
from converters.targets.myriad.blob import superblob
from irforge.base.errors import TaskError
from irforge.engine.action import File
from irforge.formats import mxnet, nn_archive, paddle, ready, tflite
from irforge.formats.onnx import ultralytics
from irforge.rules import archives, sniff
from irforge.targets.myriad.blob import reading, unpacking
from irforge.ui.importers import stated
from irforge.ui.importers.editor import Draft
from tests.fuzz import damage
from tests.fuzz.test_parsers import blob_with
from tests.project import ROOT

pytestmark = pytest.mark.tier("quick")

MODELS = ROOT / "models"


class Context:
    """As much of a task's as gathering a source takes."""

    locate = staticmethod(lambda spec, key: Path(spec))
    readable = staticmethod(lambda file: Path(file.path))
    siblings = staticmethod(lambda path: os.listdir(path.parent))
    exists, label, note = staticmethod(os.path.exists), str, print

    def file(self, path, key):
        if not os.path.isfile(path):
            raise TaskError(f"{path} is missing.")
        return File("", 0, str(path), str(path))


def put(name, content):
    (path := Path(name)).parent.mkdir(exist_ok=True)
    path.write_bytes(content)
    return path


def gathered(framework, key, name, content):
    return framework.gather(Context(), SimpleNamespace(sources={key: put(name, content)}, params={}))


def message(*fields):
    """Protobuf, of short strings and messages."""
    return b"".join(bytes([number << 3 | 2, len(value)]) + value for number, value in fields)


def flat(root):
    """A FlatBuffer of tables (dicts by field number), vectors, strings and 32-bit numbers."""
    content = bytearray(b"\0\0\0\0TFL3")

    def write(place, value):
        if isinstance(value, int):
            return struct.pack_into("<i", content, place, value)
        content.extend(bytes(-len(content) % 4))
        if isinstance(value, dict):
            slots = [4 + 4 * field if field in value else 0 for field in range(12)]
            content.extend(struct.pack("<14H", 28, 52, *slots))
        start = len(content)
        struct.pack_into("<I", content, place, start - place)
        content.extend(struct.pack("<I", 28 if isinstance(value, dict) else len(value)))
        if isinstance(value, bytes):
            return content.extend(value + b"\0")
        content.extend(bytes(48 if isinstance(value, dict) else 4 * len(value)))
        for index, inner in value.items() if isinstance(value, dict) else enumerate(value):
            write(start + 4 + 4 * index, inner)
        return None

    write(0, root)
    return bytes(content)


TENSORS = [
    {0: [1, 4], 3: b"x"},
    {0: [4], 1: 9, 2: 1, 3: b"w", 4: {2: [1], 6: 3}},
    {0: [1, 4], 3: b"h"},
    {0: [1, 4], 3: b"y"},
]
OPERATIONS = [{0: 0, 1: [0, 1], 2: [2], 4: {0: 1}}, {0: 1, 1: [2, -1], 2: [3]}, {0: 2, 1: [3], 2: [3], 5: b"options"}]
GRAPH = {0: TENSORS, 1: [0], 2: [3], 3: OPERATIONS}
TFLITE = flat({1: [{0: 0}, {0: 44}, {0: 32, 1: b"Own"}], 2: [GRAPH, GRAPH], 4: [{}, {0: b"abcd"}], 7: [{2: b"main"}]})


def read_tflite(content):
    gathered(tflite, "tflite_model", "in/model.tflite", content)
    options = {"form": {"framework": "tflite", "path": "model.tflite"}, "params": {"output": ["h"]}}
    tflite_outline.run(options)
    sources.prepare(options)
    return tflite_outline.run(options)


def test_tflite(fuzz):
    assert fuzz(read_tflite, TFLITE, functools.partial(damage.binary, TFLITE), 300)


@pytest.mark.slow
def test_a_published_tflite_model(fuzz, corpus):
    content = (corpus / "tflite/resnet8-int8/resnet8_int8.tflite").read_bytes()
    weights, graph = content[:-20_000], content[-20_000:]
    assert fuzz(read_tflite, content, lambda chance: weights + damage.binary(graph, chance), 30)


def test_onnx(fuzz):
    model = onnx.load(MODELS / "digits.onnx")
    for tensor in model.graph.initializer:
        tensor.ClearField("raw_data")
        tensor.external_data.add(key="location", value="weights")
    said = {"stride": "32", "task": "detect", "names": "{0: 'a', 1: 'b'}", "imgsz": "[8, 8]", "args": "{'dynamic': 1}"}
    put("weights", b"1234")

    def serialised(metadata):
        onnx.helper.set_model_props(model, metadata)
        return model.SerializeToString()

    def parse(content):
        source = gathered(ready, "model", "m.onnx", content)
        stated._of_an_export(ultralytics.metadata(Context(), source), Draft("m", {}), {})

    def damaged(chance):
        if chance.randrange(2):
            return damage.binary(serialised({key: said[key] for key in said if key != "task"}), chance)
        key = chance.choice(list(said))
        return serialised(said | {key: damage.text(said[key].encode(), chance).decode(errors="replace")})

    assert fuzz(parse, serialised(said), damaged, 200)


def test_paddle(fuzz):
    variable = message((1, b"w"), (2, b"\x08\x07")) + b"\x18\x01"
    content = message((1, b"\x08\x00\x10" + b"\xff" * 9 + b"\x01" + message((3, variable), (3, variable))))
    put("m.pdiparams", b"1234")
    parse = functools.partial(gathered, paddle, "paddle_model", "m.pdmodel")
    assert fuzz(parse, content, functools.partial(damage.binary, content))


def test_a_tensorflow_meta_graph(fuzz):
    nodes = [(b"x", b"Placeholder"), (b"y", b"Relu", b"x:0"), (b"step", b"ApplyAdam", b"y", b"^x")]
    graph = message(*((1, message(*zip((1, 2, 3, 3), node, strict=False))) for node in nodes))
    content = message((1, message((1, b"v1"))), (2, graph))

    def parse(content):
        put("in/model.meta", content)
        training_graphs.require_cuts({"form": {"format": "meta", "path": "model.meta"}, "params": {}})

    assert fuzz(parse, content.replace(b"Apply", b"Other"), functools.partial(damage.binary, content), 200)


def test_prototxt(fuzz):
    content = (
        (MODELS / "digits.prototxt").read_bytes()
        + b"""
        layer { name: "m" type: "MemoryData" top: "m" memory_data_param { batch_size: 2 } include { phase: TEST } }
        layers { name: "old" type: RELU bottom: "m" top: "old" blobs_lr: [1, 2] }
        layer { name: "i" type: "Input" top: "i" input_param { shape { dim: 1 dim: 2 } } }"""
    )

    def parse(content):
        put("in/model.prototxt", content)
        json.dumps(caffe_outline.run({}))
        sources.prepare({"form": {"framework": "caffe"}, "params": {"output": ["old"], "batch": 2}})

    def damaged(chance):
        words = content.split()
        words[chance.randrange(len(words))] = chance.choice(
            [b"{ }", b"1", b"{ a: 1 }", b"layer: 1", b"include: 1", b"type { }", b"top { }", b"name { }"]
        )
        return chance.choice([b" ".join(words), damage.text(content, chance)])

    assert fuzz(parse, content, damaged, 200)


def test_an_mxnet_symbol(fuzz):
    graph = json.loads((MODELS / "digits-symbol.json").read_text())
    weights = (MODELS / "digits-0000.params").read_bytes()

    def parse(content):
        put("in/model-symbol.json", content)
        gathered(mxnet, "mxnet_weights", "in/model-0000.params", weights)
        sources.prepare({"form": {"framework": "mxnet"}, "params": {"output": [graph["nodes"][-2]["name"]]}})

    assert fuzz(parse, json.dumps(graph).encode(), damage.written(json.dumps, graph))


BLOB = blob_with(b"data", [1, 3, 8, 8])
TORCH = {"m/data.pkl": b"torch.nn.modules." * 9, "m/version": b"3"}
HEADS = {
    "ir": b'<?xml version="1.0"?>\n<!-- a --> <!-- b -->\n<net name="m" version="11"><layers/></net>',
    "pbtxt": b'# a\n\nnode { name: "x" }',
    "kaldi": b"\0B<Nnet> <Tanh> \x04\x04\0\0\0</Nnet> ",
    "safetensors": b'\x20\0\0\0\0\0\0\0{"w": {"dtype": "F32"}}',
    "caffemodel": (MODELS / "digits.caffemodel").read_bytes()[:4000],
    "graphdef": (MODELS / "digits.pb").read_bytes()[:4000],
    **{
        f"zip{method}": damage.zipped(TORCH, method)
        for method in (0, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA)
    },
}


def test_many_comments_do_not_stall_the_telling():
    assert sniff.identify(b"<!-- a -->" * 500 + b"<net>") == "ir" != sniff.identify(b"<!-- a -->" * 500 + b"<other>")


def test_telling_what_a_file_is(fuzz):
    def parse(content):
        assert sniff.examine(put("m", content), ("onnx", "kaldi"))[0] in (None, *sniff.KINDS)

    def damaged(chance):
        content = chance.choice(list(HEADS.values()))
        return (damage.text if content.isascii() and chance.randrange(4) else damage.binary)(content, chance)

    fuzz(parse, HEADS["ir"], damaged, 400)


SIZE = len(BLOB)


def super_blob(steps=(SIZE - 4, 4, 0), size=SIZE):
    parts = [bz2.compress(own) for own in (b"".join(map(superblob.number, steps)), bytes(len(BLOB) - 4), BLOB[-4:])]
    patch = superblob.MAGIC + b"".join(map(superblob.number, (len(parts[0]), len(parts[1]), size))) + b"".join(parts)
    return superblob.SIZES.pack(len(BLOB), len(patch), *[0] * 15) + BLOB + patch


def test_a_superblob(fuzz):
    def parse(content):
        if blob := reading.unpack(put("m.superblob", content), "m", 1):
            reading.header_of(put("m.blob", blob), "m")

    def damaged(chance):
        numbers = [
            chance.choice([0, 4, -4, len(BLOB), len(BLOB) - 4, 1 << 29, 1 << 62])
            for _ in range(chance.choice([3, 4, 6]))
        ]
        return chance.choice(
            [damage.binary(super_blob(), chance), super_blob(numbers, numbers[0]), super_blob(numbers)]
        )

    assert fuzz(parse, super_blob(), damaged)


CONFIG = {
    "model": {
        "metadata": {"path": "m.blob"},
        "inputs": [
            {"name": "x", "preprocessing": {"mean": [1, 2], "scale": [3], "dai_type": "RGB888p", "resize_mode": "CROP"}}
        ],
        "heads": [{"parser": "YOLO", "outputs": ["a", "b"], "metadata": {"classes": ["cat"], "anchors": None}}],
    }
}


def test_an_nn_archive(fuzz):
    def packed(config):
        return damage.tar({"config.json": config, "m.blob": BLOB}, "xz")

    def parse(content):
        shutil.rmtree("scratch", ignore_errors=True)
        Path("scratch").mkdir()
        nn_archive.suffix_inside(path := put("m.tar.xz", content))
        if unpacking.is_packed(path):
            unpacking.blob_of(path, "m", Path("scratch"), None)
            stated._of_an_archive(nn_archive.read(Path("scratch/archive"), "m")[1], Draft("m", {}), compiled=False)

    sound, config = packed(json.dumps(CONFIG).encode()), damage.written(json.dumps, CONFIG)
    assert fuzz(
        parse, sound, lambda chance: packed(config(chance)) if chance.randrange(4) else damage.binary(sound, chance)
    )


def test_a_downloaded_archive(fuzz):
    files = {"a/b.txt": b"one" * 50, "é" * 60: b"two"}
    sound = [damage.tar(files, way) for way in ("", "bz2", "xz")]
    sound += [damage.zipped(files, way) for way in (0, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA)]

    def parse(content):
        shutil.rmtree("unpacked", ignore_errors=True)
        archives.unpack(put("download", content), Path("unpacked"), 1 << 20, "download")

    assert fuzz(parse, sound[0], lambda chance: damage.binary(chance.choice(sound), chance), 200)
