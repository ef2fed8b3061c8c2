"""Seeded property tests of the parsers that irforge has of its own."""

import contextlib
import struct

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from converters.base import prototxt
from converters.contracts import Failure
from converters.targets.myriad.blob.header import read_header
from converters.targets.myriad.failures import BadBlob
from converters.validate.data import label_lines, labels
from converters.validate.data.annotations import classes as class_lines
from converters.validate.data.failures import BadLine
from irforge.rules import sniff
from irforge.spec.manifest import mo_syntax
from irforge.spec.manifest.devices import parse_device, split_targets

pytestmark = pytest.mark.tier("quick")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

single = st.sampled_from(["CPU", "GPU", "GPU.1", "MYRIAD.1.2-ma2480", "NPU"])
composite = st.builds(lambda kind, items: f"{kind}:{','.join(items)}", st.sampled_from(["HETERO", "MULTI", "AUTO"]), st.lists(single, min_size=1))  # fmt: skip
shapes = st.lists(st.integers(1, 10**6) | st.just(-1), min_size=1, max_size=6)
names = st.lists(st.from_regex(r"[a-z]{3,8}(, [a-z]{3,8})?", fullmatch=True), min_size=2, max_size=8, unique=True)


def parse_labels(content):
    return labels.Labels(label_lines.parse(content, "f")).names


def parse_classes(content):
    return class_lines.parse(content, "f", labels.Labels({})).entries


@given(st.lists(single | composite, min_size=1))
def test_targets_round_trip(items):
    joined = "".join(item + (";" if ":" in item else ",") for item in items)
    assert [str(parse_device(item)) for item in split_targets(joined)] == items


@given(shapes, st.sampled_from(["[{}]", "({})", " [ {} ] ", "{}"]), st.sampled_from([",", ", ", " "]))
def test_shapes_in_every_spelling(shape, brackets, separator):
    written = brackets.format(separator.join(str(size).replace("-1", "?") for size in shape))
    assert mo_syntax.shapes(written) == mo_syntax.shapes(shape) == [{"name": None, "shape": shape}]


@given(st.text("[](){},:;.?->01ax \n²", max_size=20) | st.text(max_size=10))
def test_any_text_is_parsed_or_refused(written):
    for parse in (mo_syntax.shapes, mo_syntax.cuts, mo_syntax.channel_values, mo_syntax.layouts, parse_device):
        with contextlib.suppress(ValueError):
            assert isinstance(parse(written), list | tuple)
    with contextlib.suppress(Failure):
        assert all(isinstance(name, str) for name in parse_labels(written).values())
    with contextlib.suppress(Failure):
        assert all(isinstance(index, int) for index in parse_classes(written).values())


@given(
    names,
    st.sampled_from(["{n}", "{i},{n}", "{i} {n}", "{i};{n}", '{i},"{n}"', "n0144076{i} {n}", "{i}: '{n}',"]),
    st.booleans(),
)
def test_labels_in_every_form(words, form, header):
    lines = [form.format(i=index, n=name) for index, name in enumerate(words)]
    head = ["index,name"] if header and form.startswith("{i}") else []
    assert parse_labels("\n".join(head + lines) + "\n\n") == dict(enumerate(words))


@given(st.lists(st.integers(0, 999), min_size=1), st.sampled_from([" ", "\t", ",", ";", ", "]), st.booleans())
def test_annotations_with_every_separator(classes, separator, header):
    lines = [f"dir\\my photo {place}.png{separator}{index}" for place, index in enumerate(classes)]
    found = parse_classes("\n".join([f"file{separator}label"] * header + lines))
    assert found == {f"dir/my photo {place}.png": index for place, index in enumerate(classes)}


def test_a_header_picks_the_columns():
    assert parse_labels("Name;Checked;Index\ncat;yes;1.0\ndog;no;0.0") == {1: "cat", 0: "dog"}
    assert parse_classes('label,file,note\n3,"a,b.png",fine') == {"a,b.png": 3}


@pytest.mark.parametrize("content", ["a.png 1\nb.png two", "a.png 1\na.png 2", "file,label\na.png,\nb.png,1"])
def test_an_ambiguous_annotation_names_its_line(content):
    with pytest.raises(BadLine, match=r"^f:2: "):
        parse_classes(content)


def blob_with(name, shape):
    table = struct.pack("<3I", 0, 0, len(name)) + name + struct.pack("<7I", 1, 0x4213, 4, 0, 0, 0, 0)
    count, height, width, channels = (shape[axis] for axis in (0, 2, 3, 1))
    constants = 132 + len(table)
    words = [9709, constants + 16, 6, 0, 1, 0, 7, 0, 0, 1, 0, 5, 4, 0, 0, 0, 132, 0, 0, constants]
    return bytes(52) + struct.pack("<20I", *words) + table + struct.pack("<4I", channels, width, height, count)


@given(st.from_regex(rb"[a-z/]{1,40}", fullmatch=True), st.lists(st.integers(1, 4000), min_size=4, max_size=4))
def test_blob_header_round_trip(name, shape):
    blob = read_header(blob_with(name, shape))
    assert (blob.version, blob.stages, blob.shaves, blob.cmx_slices) == ("6.0", 7, 4, 5)
    assert blob.described()["inputs"] == [
        {"name": name.decode(), "shape": shape, "layout": "NCHW", "memory_order": "NHWC", "precision": "U8"}
    ]


@given(st.lists(st.tuples(st.integers(52, 190), st.integers(0, 255)), max_size=6), st.integers(0, 200))
def test_a_damaged_blob_is_read_or_refused(flips, length):
    content = bytearray(blob_with(b"data", [1, 3, 8, 8]))
    for place, value in flips:
        content[place] = value
    for damaged in (bytes(content), bytes(content[:length])):
        with contextlib.suppress(BadBlob):
            assert read_header(damaged).described()


@given(st.binary(max_size=60))
def test_any_bytes_can_be_sniffed(content):
    assert sniff.identify(content) in (None, *sniff.KINDS)


def test_prototxt_round_trip(tmp_path):
    (tmp_path / "a").write_text("name: \"a # b\" # note\nlayer: { dim: [1, 2] inner < text: '}' > }")
    parsed = prototxt.load(tmp_path / "a")
    assert parsed == [("name", '"a # b"'), ("layer", [("dim", "1"), ("dim", "2"), ("inner", [("text", "'}'")])])]
    prototxt.save(parsed, tmp_path / "b")
    assert prototxt.load(tmp_path / "b") == parsed
