"""Labels, annotations, arrays and streams."""

import functools
import io
import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as coco

from converters.runtime import streams
from converters.validate.data import arrays, labels
from converters.validate.data.annotations import masks
from converters.validate.data.annotations.annotation import Annotation
from converters.validate.data.annotations.listing import Scene, Thing
from converters.validate.data.readers import Sample
from tests.fuzz import damage

pytestmark = pytest.mark.tier("quick")

LABELS = {
    "plain.txt": "# mine\n0 cat\n1 dog\n2 sea lion\n",
    "synsets.txt": "n01440764 tench, Tinca\nn01443537 goldfish\n",
    "table.csv": 'sep=;\nName;Index\n"cat";1.0\ndog;0\n',
    "colours.csv": "id,name,r,g,b\n0,sky,1,2,3\n1,road,4,5,6\n",
    "labelmap.txt": "# label:color_rgb:parts:actions\nsky:1,2,3::\nroad:4,5,6::\n",
    "literal.txt": "{0: 'cat',\n 1: ('n01', 'dog')}",
    "config.json": '{"id2label": {"0": "cat", "1": "dog"}, "categories": [{"id": 1, "name": "a"}], "nc": 2}',
    "data.yaml": "nc: 2\nkpt_shape: [2, 3]\nnames: &a\n  0: cat\n  1: dog\nother: *a\n",
    "map.pbtxt": "item { id: 1 name: 'cat' }\nitem { id: 2 display_name: \"dog\" }\n",
}


@pytest.mark.parametrize("name", LABELS)
def test_labels(fuzz, name):
    def parse(content):
        Path(name).write_bytes(content)
        assert all(isinstance(index, int) and isinstance(own, str) for index, own in labels.read(name).names.items())

    assert fuzz(parse, LABELS[name].encode(), functools.partial(damage.text, LABELS[name].encode()))


def npy(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


def png(array):
    Image.fromarray(array).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


THING = {"image_id": 1, "category_id": 1, "bbox": [1, 1, 4, 4], "iscrowd": 0, "area": 16, "keypoints": [1, 2, 2]}
OUTLINES = ([[1, 1, 5, 1, 5, 5]], {"size": [8, 8], "counts": [10, 4, 50]}, {"size": [8, 8], "counts": ":4b1"})
COCO = {
    "images": [{"id": 1, "file_name": "a.png", "height": 8, "width": 8}],
    "categories": [{"id": 1, "name": "dog"}],
    "annotations": [THING | {"segmentation": outline} for outline in OUTLINES],
}
CVAT = """<annotations><meta><task><labels><label><name>dog</name></label><label><name>ear</name><parent>dog</parent></label>
</labels></task></meta><image name="a.png" width="8" height="8"><tag label="dog"/>
<box label="dog" xtl="1" ytl="1" xbr="4" ybr="4" rotation="10" z_order="1"/><polygon label="dog" points="1,1;5,1;5,5"/>
<ellipse label="dog" cx="4" cy="4" rx="2" ry="1"/><mask label="dog" left="1" top="1" width="2" height="2" rle="1, 2, 1"/>
<points label="dog" points="1,2;3,4"/><skeleton label="dog"><points label="ear" points="1,2" outside="0"/></skeleton>
</image></annotations>"""
VOC = """<annotation><size><width>8</width><height>8</height></size><object><name>dog</name><difficult>0</difficult>
<bndbox><xmin>1</xmin><ymin>1</ymin><xmax>4</xmax><ymax>4</ymax></bndbox></object></annotation>"""
ANNOTATIONS = {
    **{f"coco-{wanted}": ("all.json", wanted, COCO) for wanted in ("boxes", "masks", "keypoints")},
    **{f"cvat-{wanted}": ("all.xml", wanted, CVAT) for wanted in ("classes", "boxes", "masks", "keypoints")},
    "voc": ("a.xml", "boxes", VOC),
    "yolo-boxes": ("a.txt", "boxes", "1 0.5 0.5 0.2 0.2\n0 0.1 0.1 0.3 0.1 0.3 0.3\n"),
    "yolo-masks": ("a.txt", "masks", "1 0.1 0.1 0.6 0.1 0.6 0.6\n"),
    "yolo-keypoints": ("a.txt", "keypoints", "0 0.5 0.5 0.2 0.2 0.4 0.4 2 0.6 0.6 1\n"),
    "box-table": ("all.csv", "boxes", "filename,class,xmin,ymin,xmax,ymax\na.png,dog,1,1,4,4\na.png,0,2,2,3,3\n"),
    "point-table": ("all.csv", "keypoints", "file,x1,y1,v1,x2,y2,v2\na.png,1,2,1,3,4,0\n"),
    "point-rows": ("all.txt", "keypoints", "# points\na.png 1 2 3 4\n"),
    "pts": ("a.pts", "keypoints", "version: 1\nn_points: 2\n{\n1 2\n3 4\n}\n"),
    "class-lines": ("all.txt", "classes", "file,label\na.png,1\n"),
    "class-columns": ("all.csv", "classes", "filename, cat, dog\na.png, 0, 1\n"),
    "class-json": ("all.json", "classes", {"a.png": "dog"}),
    "class-array": ("all.npy", "classes", npy(np.array([[0, 1.0]], np.float32))),
    "point-array": ("all.npy", "keypoints", npy(np.ones((1, 2, 3), np.float32))),
    "mask-array": ("a.npy", "masks", npy(np.ones((8, 8), np.float32))),
    "mask-picture": ("a.png", "masks", png(np.ones((8, 8, 3), np.uint8))),
}


def damaging(content):
    """The sound bytes, and a way to damage them."""
    if isinstance(content, dict):
        return json.dumps(content).encode(), damage.written(json.dumps, content)
    if isinstance(content, str):
        return content.encode(), functools.partial(damage.text, content.encode())

    def of_an_array(chance):
        header = damage.text(content[10:128].rstrip(), chance)[:117].ljust(117) + b"\n"
        return content[:10] + header + content[128:] if chance.randrange(2) else damage.binary(content, chance)

    return content, of_an_array if content.startswith(b"\x93NUMPY") else functools.partial(damage.binary, content)


@pytest.mark.parametrize("kind", ANNOTATIONS)
def test_annotations(fuzz, kind):
    name, wanted, content = ANNOTATIONS[kind]
    Path("in/annotation").mkdir(parents=True)
    Path("in/labels.txt").write_text("cat\ndog\n")
    if kind == "yolo-keypoints":
        Path("in/names.yaml").write_text("names: [cat]\nkpt_shape: [2, 3]\n")

    def parse(content):
        Path("in/annotation", name).write_bytes(content)
        options = {"wanted": wanted, "within": "", "folders": [], "output": None}
        annotation = Annotation(options, [{"name": "y", "aliases": []}], ["a.png"])
        truth = annotation.of(Sample("a.png", "a.png", {}), 0, (8, 8))
        annotation.finish(1, None)
        # What is scored must be numbers, and what goes into a result must be JSON.
        json.dumps([truth, annotation.classes()], allow_nan=False, default=np.ndarray.tolist)

    assert fuzz(parse, *damaging(content), 60)


@pytest.mark.parametrize("density", [0, 0.002, 0.5, 1])
def test_runs_mean_what_pycocotools_wrote(density):
    wanted = np.random.default_rng(0).random((70, 90)) < density
    outline = coco.encode(np.asfortranarray(wanted, np.uint8))
    scene = Scene([Thing(1, outline=outline | {"counts": outline["counts"].decode()})])
    assert np.array_equal(masks.from_scene(scene, wanted.shape, 0, "f"), wanted)


@pytest.mark.parametrize("name", ["data.npy", "data.npz"])
def test_arrays(fuzz, name):
    sound, damaged = damaging(npy(np.ones((3, 2, 2), np.float32)))

    def parse(content):
        Path(name).write_bytes(content)
        for member in arrays.members(name) if name.endswith("z") else [None]:
            assert sum(1 for _ in arrays.rows(name, member)) == next(iter(arrays.shape(name, member)), 1)

    def in_a_zip(chance):
        return chance.choice(
            [damage.zipped({"x.npy": damaged(chance)}), damage.binary(damage.zipped({"x.npy": sound}), chance)]
        )

    assert fuzz(parse, *((damage.zipped({"x.npy": sound}), in_a_zip) if name.endswith("z") else (sound, damaged)))


def test_an_array_may_have_an_empty_axis(tmp_path):
    """As a decoder's first cache has, and a detector's answer that finds nothing."""
    np.save(path := tmp_path / "empty.npy", np.ones((2, 4, 0, 8), np.float32))
    assert [row.shape for row in arrays.rows(str(path))] == [(4, 0, 8)] * 2


def test_streams(fuzz):
    given = {
        "x": np.ones((2, 3), np.float32),
        "constant": np.ones((1, 2), np.int32),
        "ragged": [np.ones(1), np.ones(2)],
    }
    streams.write(file := io.BytesIO(), {"steps": 2}, given)
    header, _, rest = file.getvalue().partition(b"\n")
    Path("in/streams").mkdir(parents=True)

    def parse(content):
        Path("in/streams/s.stream").write_bytes(content)
        for chunk in streams.read("s"):
            held = (
                part for steps in chunk.arrays.values() for part in (steps if isinstance(steps, list) else [steps[:1]])
            )
            assert sum(part.nbytes for part in held) <= len(content)

    def damaged(chance):
        changed = damage.written(json.dumps, json.loads(header))(chance) + b"\n" + rest
        return chance.choice([changed, changed, damage.binary(file.getvalue() * 2, chance)])

    assert fuzz(parse, file.getvalue(), damaged, 200)
