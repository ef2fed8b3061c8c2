"""Tiny networks with the heads that real models end in. Each takes a `fault`, and is sound without one."""

import numpy as np
import onnx
from onnx import TensorProto

from tests import networks
from tests.networks import node
from tests.project import in_toolchain

SIDE = 16
CELLS = SIDE * SIDE


def _ints(*values):
    return np.array(values, np.int64)


class Head:
    """Two convolutions over "image" give "map", [1, channels, 16, 16], and "table", the same as [1, channels, 256]."""

    def __init__(self, channels, gains=1.0, bias=0.0, side=SIDE):
        random, self.side = np.random.default_rng(channels), side
        self.weights = {
            "w1": random.normal(0, 0.4, (8, 3, 3, 3)),
            "w2": random.normal(0, 0.2, (channels, 8, 3, 3)) * np.reshape(gains, (-1, 1, 1, 1)),
            "b2": np.zeros(channels) + bias,
        }
        self.nodes = [
            node("Conv", ["image", "w1"], ["conv1"], "conv1", pads=[1] * 4),
            node("Relu", ["conv1"], ["relu1"]),
            node("Conv", ["relu1", "w2", "b2"], ["map"], "conv2", pads=[1] * 4),
        ]
        self.add("Reshape", "map", _ints(1, channels, -1), out="table")

    def add(self, kind, *inputs, out=None, **attributes):
        """An input that is no name becomes a constant."""
        names = [own if isinstance(own, str) else f"c{len(self.nodes)}_{index}" for index, own in enumerate(inputs)]
        self.weights |= {name: own for name, own in zip(names, inputs, strict=True) if not isinstance(own, str)}
        out = out or f"t{len(self.nodes)}"
        self.nodes.append(node(kind, names, out if isinstance(out, list) else [out], **attributes))
        return out

    def part(self, value, start, stop, axis=1):
        return self.add("Slice", value, _ints(start), _ints(stop), _ints(axis))

    def save(self, path, **outputs):
        """Each output is given as its tensor, or as that and its type."""
        typed = {name: own if isinstance(own, tuple) else (own, TensorProto.FLOAT) for name, own in outputs.items()}
        for name, (value, _) in typed.items():
            self.add("Identity", value, out=name)
        networks.save(path, self.nodes, {"image": [1, 3, self.side, self.side]}, list(typed), self.weights)
        model = onnx.load(path)
        for output in model.graph.output:
            output.type.tensor_type.elem_type = typed[output.name][1]
        onnx.save(model, path)

    def detections(self, fault, bias=0.0):
        """Corners in pixels, [1, 4, cells], and scores, [1, classes, cells]."""
        grid = np.stack(np.meshgrid(*[np.arange(self.side) * 640 / self.side] * 2)).reshape(1, 2, -1)
        centres = self.add("Add", self.add("Mul", self.add("Tanh", self.part("table", 0, 2)), 20.0), grid)
        sizes = self.add("Add", self.add("Mul", self.add("Sigmoid", self.part("table", 2, 4)), 40.0), 25.0)
        centres = self.add("Add", centres, 30.0) if fault == "shifted" else centres
        boxes = self.add("Concat", self.add("Sub", centres, sizes), self.add("Add", centres, sizes), axis=1)
        scores = self.add("Sigmoid", self.add("Add", self.part("table", 4, 99), bias))
        scores = self.add("Sub", 1.0, scores) if fault == "inverted" else scores
        return boxes, self.add("Mul", scores, 0.9) if fault == "weaker" else scores


def joined(path, fault=None):
    """Boxes in pixels beside scores, as YOLOv8 gives."""
    head = Head(7)
    head.save(path, y=head.add("Concat", *head.detections(fault), axis=1))


def multiplied(path, fault=None):
    """The same from one sigmoid and a vector of factors."""
    head = Head(7, [1, 1, 1, 1, *[-1 if fault else 1] * 3])
    head.save(path, y=head.add("Mul", head.add("Sigmoid", "table"), np.array([640.0] * 4 + [1] * 3).reshape(7, 1)))


def linear(path, fault=None):
    """The same straight from a layer, with only its weights to tell."""
    Head(7, [100, 100, 100, 100, *[-1 if fault else 1] * 3]).save(path, y="map")


def offset(path, fault=None):
    """Values near 100 that differ by a few."""
    Head(4, [0.4, 0.4, 0.4, 0.0 if fault else 0.15], bias=100).save(path, y="map")


def biased(path, fault=None):
    """Only a bias sets the boxes apart from the scores."""
    Head(5, [0.4] * 4 + [0.0 if fault else 0.15], bias=[200] * 4 + [0]).save(path, y="table")


def label_map(path, fault=None):
    head = Head(5, [1, 1, 1, 1, 0.7 if fault == "weaker" else 1], side=48)
    labels = head.add("ArgMax", "map", axis=1)
    labels = head.add("Mod", head.add("Add", labels, _ints(1)), _ints(5)) if fault == "renamed" else labels
    head.save(path, y=(labels, TensorProto.INT64))


def ranking(path, fault=None):
    head = Head(3, [1, 1, 0.8 if fault == "weaker" else 1])
    values, indices = head.add("TopK", head.add("Flatten", "map"), _ints(40), out=["v", "i"])
    indices = head.add("Add", indices, _ints(1)) if fault == "renamed" else indices
    head.save(path, values=values, y=(indices, TensorProto.INT64))


def mask(path, fault=None):
    head = Head(1, side=64)
    head.save(path, y=head.add("Cast", head.add("Greater", head.add("Sigmoid", "map"), 0.6 if fault else 0.5), to=1))


def sparse(path, fault=None):
    """Two conditions, which few pixels meet."""
    head = Head(2, [1, 0 if fault else 1], side=64)
    first, second = head.part("map", 0, 1), head.part("map", 1, 2)
    high = head.add("Greater", second, head.add("Mul", head.add("ReduceMax", second), 0.7))
    both = head.add("And", head.add("Greater", first, -3.0), high)
    head.save(path, y=head.add("Cast", both, to=1))


def rounded(path, fault=None):
    """A sparse mask that is made by rounding."""
    head = Head(1, side=64)
    height = head.add("Div", head.add("Relu", "map"), head.add("ReduceMax", "map"))
    head.save(path, y=head.add("Round", head.add("Mul", height, 0.3 if fault else 0.7)))


def signs(path, fault=None):
    """A binary hash."""
    head = Head(2, [1, -1 if fault else 1], side=48)
    head.save(path, y=head.add("Sign", "map"))


def masks(path, fault=None):
    """One for each class. A zeroed score lies exactly on the threshold."""
    head = Head(12, [1] * 11 + [0 if fault else 1])
    head.save(path, y=head.add("Cast", head.add("Greater", head.add("Sigmoid", "map"), 0.5), to=1))


def tags(path, fault=None):
    """The same for a whole picture."""
    head = Head(40, [1] * 39 + [0 if fault else 1], bias=[0] * 39 + [0 if fault else 5])
    scores = head.add("Flatten", head.add("GlobalMaxPool", head.part(head.part("map", 7, 8, 2), 7, 8, 3)))
    head.save(path, y=head.add("Cast", head.add("Greater", scores, 0.0), to=1))


def rankings(path, fault=None):
    """The best places in each heatmap."""
    head = Head(3, [1, 1, 0 if fault else 1])
    head.save(path, y=(head.add("TopK", "table", _ints(8), out=["v", "i"])[1], TensorProto.INT64))


def planes(path, fault=None):
    """A label map with a plane for each class, and in colours."""
    head = Head(4, [1, 1, 1, 0.7 if fault else 1], side=48)
    labels = head.add("ArgMax", "map", axis=1, keepdims=0)
    colours = head.add("Gather", np.arange(12.0).reshape(4, 3) * 20, labels)
    head.save(path, y=head.add("OneHot", labels, np.int64(4), np.array([0.0, 1.0]), axis=1), colours=colours)


def peaks(path, fault=None):
    """The column and row of each heatmap's peak."""
    head = Head(17, [1] * 16 + [0 if fault else 1])
    places = head.add("ArgMax", "table", axis=2)
    rows = head.add("Div", places, _ints(SIDE))
    columns = head.add("Sub", places, head.add("Mul", rows, _ints(SIDE)))
    head.save(path, y=head.add("Cast", head.add("Concat", columns, rows, axis=2), to=1))


def voted(path, fault=None):
    """A box, the best score and its class for each cell, in one tensor."""
    head = Head(9, [1] * 8 + [0.5 if fault else 1], side=32)
    boxes, scores = head.detections(None)
    classes = head.add("Cast", head.add("ArgMax", scores, axis=1), to=1)
    head.save(path, y=head.add("Concat", boxes, classes, axis=1))


def pixels(path, fault=None):
    """A picture that is rounded to bytes."""
    head = Head(3)
    scaled = head.add("Add", head.add("Mul", head.add("Sigmoid", "map"), 250.0), 4.0 if fault else 0.0)
    head.save(path, y=head.add("Round", scaled))


def quantised(path, fault=None):
    head = Head(4, bias=0.2 if fault else 0)
    head.save(path, y=(head.add("QuantizeLinear", "map", np.float32(0.05), np.uint8(128)), TensorProto.UINT8))


def top_rows(path, fault=None, apart=False):
    """The tail of YOLOv10 and 26: the best pairs of a box and a class, in order of score."""
    head = Head(7)
    boxes, scores = head.detections(fault)
    best, places = head.add("TopK", head.add("Flatten", scores), _ints(60), out=["v", "i"])
    classes = head.add("Div", places, _ints(CELLS))
    cells = head.add("Sub", places, head.add("Mul", classes, _ints(CELLS)))
    chosen = head.add(
        "Gather", head.add("Transpose", boxes, perm=[0, 2, 1]), head.add("Reshape", cells, _ints(-1)), axis=1
    )
    classes = head.add("Cast", head.add("Add", classes, _ints(fault == "renamed")), to=1)
    if apart:
        return head.save(path, boxes=chosen, scores=best, classes=classes)
    columns = (head.add("Unsqueeze", own, _ints(2)) for own in (best, classes))
    return head.save(path, y=head.add("Concat", chosen, *columns, axis=2))


def top_lists(path, fault=None):
    top_rows(path, fault, apart=True)


def top_points(path, fault=None):
    """Rows with a point in pixels, and an angle."""
    head = Head(8, [1] * 5 + [60, 60, -0.3 if fault else 0.3])
    boxes, scores = head.detections(None)
    score = head.part(scores, 0, 1)
    _, places = head.add("TopK", head.add("Flatten", score), _ints(20), out=["v", "i"])
    table = head.add("Transpose", head.add("Concat", boxes, score, head.part("table", 5, 8), axis=1), perm=[0, 2, 1])
    head.save(path, y=head.add("Gather", table, head.add("Reshape", places, _ints(-1)), axis=1))


def suppressed(path, fault=None, bias=-2.0):
    """As many rows as NMS leaves."""
    head = Head(5)
    boxes, scores = head.detections(fault, bias)
    boxes, overlap = head.add("Transpose", boxes, perm=[0, 2, 1]), np.float32([0.9 if fault == "crowded" else 0.3])
    kept = head.add("NonMaxSuppression", boxes, scores, _ints(100), overlap, np.float32([0.25]))
    cells = head.add("Gather", kept, np.int64(2), axis=1)
    pieces = (head.add("Reshape", boxes, _ints(-1, 4)), head.add("Reshape", scores, _ints(-1, 1)))
    head.save(path, y=head.add("Gather", head.add("Concat", *pieces, axis=1), cells, axis=0))


def masked(path, fault=None):
    """One class is ruled out, by a score that would dwarf any error in the others."""
    Head(4, [1, 1, 1, -1 if fault else 1], bias=[-1e4, 0, 0, 0]).save(path, y="map")


def not_finite(path, fault=None):
    """A division by zero is infinite."""
    head = Head(2, bias=[-100, 2500] if not fault else [-100, -100])
    head.save(path, y=head.add("Concat", head.add("Div", 1.25e5, head.add("Relu", "map")), "relu1", axis=1))


_SSD = """
input: "data"
input_shape { dim: 1 dim: 3 dim: 32 dim: 32 }
layer { name: "c" type: "Convolution" bottom: "data" top: "c" convolution_param { num_output: 8 kernel_size: 4 stride: 4 } }
layer { name: "r" type: "ReLU" bottom: "c" top: "c" }
layer { name: "loc" type: "Convolution" bottom: "c" top: "loc" convolution_param { num_output: 4 kernel_size: 1 } }
layer { name: "conf" type: "Convolution" bottom: "c" top: "conf" convolution_param { num_output: 3 kernel_size: 1 } }
layer { name: "lp" type: "Permute" bottom: "loc" top: "lp" permute_param { order: 0 order: 2 order: 3 order: 1 } }
layer { name: "cp" type: "Permute" bottom: "conf" top: "cp" permute_param { order: 0 order: 2 order: 3 order: 1 } }
layer { name: "lf" type: "Flatten" bottom: "lp" top: "lf" }
layer { name: "cr" type: "Reshape" bottom: "cp" top: "cr" reshape_param { shape { dim: 0 dim: -1 dim: 3 } } }
layer { name: "cs" type: "Softmax" bottom: "cr" top: "cs" softmax_param { axis: 2 } }
layer { name: "cf" type: "Flatten" bottom: "cs" top: "cf" }
layer { name: "priors" type: "PriorBox" bottom: "c" bottom: "data" top: "priors"
        prior_box_param { min_size: 8 variance: 0.1 variance: 0.1 variance: 0.2 variance: 0.2 } }
layer { name: "y" type: "DetectionOutput" bottom: "lf" bottom: "cf" bottom: "priors" top: "y"
        detection_output_param { num_classes: 3 share_location: true background_label_id: 0 code_type: CENTER_SIZE
        keep_top_k: 200 confidence_threshold: 0.05 nms_param { nms_threshold: 0.45 top_k: 100 } } }
"""
_SSD_WEIGHTS = """
import sys, numpy as np
from openvino.tools.mo.front.caffe.proto import caffe_pb2
for name, (background, moved) in eval(sys.argv[1]).items():
    net, random = caffe_pb2.NetParameter(), np.random.default_rng(0)
    for layer, shape, size, bias in (("c", (8, 3, 4, 4), 0.2, [0] * 8), ("loc", (4, 8, 1, 1), 0.5, [moved, 0, 0, 0]),
                                     ("conf", (3, 8, 1, 1), 0.4, [background, 0, 0])):
        own = net.layer.add(name=layer, type="Convolution")
        for values in (random.normal(0, size, shape), np.array(bias, float)):
            own.blobs.add(data=values.ravel(), shape=caffe_pb2.BlobShape(dim=values.shape))
    open(f"{name}.caffemodel", "wb").write(net.SerializeToString())
"""


def caffe_ssd(project, **models):
    """Each model is the bias of its background class, and how far its boxes are moved."""
    project.write("ssd.prototxt", _SSD)
    in_toolchain("mo", "python", "-c", _SSD_WEIGHTS, repr(models), cwd=project.root)
    return {name: f'caffe_model = "ssd.prototxt"\ncaffe_weights = "{name}.caffemodel"' for name in models}
