"""Tiny detectors whose heads have the structure of each YOLO's export. Their weights are seeded."""

import numpy as np
import onnx

from tests import networks

SIZE, STRIDES, CLASSES = (64, 96), (8, 16, 32), ["cat", "dog's bowl", "vélo"]
ANCHORS = [[[10, 13], [16, 30]], [[30, 21], [22, 45]], [[40, 50], [60, 35]]]
FORMS = {
    "v5": {"anchors": True},
    "v6": {"bins": 1, "table": "rows"},
    "v8": {},
    "v10": {"table": "best"},
    "v26": {"bins": 1, "table": "best"},
    "seg": {"masks": 4},
    "pose": {"points": 3},
    "pose26": {"bins": 1, "table": "best", "points": 3, "gain": 1},
}


class Graph:
    def __init__(self):
        self.nodes, self.weights, self.random = [], {}, np.random.default_rng(1)

    def __call__(self, kind, *inputs, outputs=1, name=None, **attributes):
        names = []
        for value in inputs:
            names.append(value if isinstance(value, str) else f"w{len(self.weights)}")
            self.weights |= {} if isinstance(value, str) else {names[-1]: np.asarray(value)}
        made = [name] if name else [f"t{len(self.nodes)}_{index}" for index in range(outputs)]
        self.nodes.append(networks.node(kind, names, made, **attributes))
        return made if outputs > 1 else made[0]

    def conv(self, x, before, after, gain=1.0, bias=0.0, name=None):
        weights = self.random.normal(0, gain * before**-0.5, (after, before, 1, 1))
        return self("Conv", x, weights, np.zeros(after) + bias, name=name)

    def part(self, x, start, stop, axis=1):
        return self("Slice", x, [start], [stop], [axis])


def _cells(stride):
    return np.indices((SIZE[0] // stride, SIZE[1] // stride))[::-1].reshape(2, -1).astype(float)


def _anchored(g, features):
    parts, width = [], 5 + len(CLASSES)
    for x, stride, anchors in zip(features, STRIDES, ANCHORS, strict=True):
        raw = g.conv(
            x, 8, 2 * width, np.tile([0.5] * 4 + [3] * 4, 2).reshape(-1, 1, 1, 1), np.tile([0] * 4 + [-1] + [0] * 3, 2)
        )
        y = g("Sigmoid", g("Transpose", g("Reshape", raw, [1, 2, width, -1]), perm=[0, 1, 3, 2]))
        centres = g("Mul", g("Add", g("Mul", g.part(y, 0, 2, 3), 2.0), _cells(stride).T - 0.5), float(stride))
        sizes = g("Mul", g("Pow", g("Mul", g.part(y, 2, 4, 3), 2.0), 2.0), np.array(anchors, float)[:, None])
        parts.append(g("Reshape", g("Concat", centres, sizes, g.part(y, 4, width, 3), axis=3), [1, -1, width]))
    g("Concat", *parts, axis=1, name="output0")


def _best(g, corners, scores, more, count=20):
    rows, scores = (
        g("Transpose", g("Concat", corners, *more, axis=1), perm=[0, 2, 1]),
        g("Transpose", scores, perm=[0, 2, 1]),
    )
    kept = g("Reshape", g("TopK", g("ReduceMax", scores, axes=[2], keepdims=0), [count], outputs=2)[1], [-1])
    best, places = g("TopK", g("Flatten", g("Gather", scores, kept, axis=1)), [count], outputs=2)
    rows = g("Gather", g("Gather", rows, kept, axis=1), g("Reshape", g("Div", places, len(CLASSES)), [-1]), axis=1)
    tail = [g("Unsqueeze", own, [2]) for own in (best, g("Cast", g("Mod", places, len(CLASSES)), to=1))]
    g("Concat", g.part(rows, 0, 4, 2), *tail, *([g.part(rows, 4, 99, 2)] if more else []), axis=2, name="output0")


def _free(g, features, bins=16, table="columns", masks=0, points=0, gain=2, stretch=1.0):
    def branch(width, *arguments):
        return g("Concat", *(g("Reshape", g.conv(x, 8, width, *arguments), [1, width, -1]) for x in features), axis=2)

    cells = np.concatenate([_cells(stride) for stride in STRIDES], axis=1)
    strides = np.concatenate([np.full(_cells(stride).shape[1], float(stride)) for stride in STRIDES])
    sides = branch(4 * bins, 1, np.tile(-np.arange(bins), 4)) if bins > 1 else branch(4, 0.1, 1.0)
    if bins > 1:
        shares = g("Softmax", g("Transpose", g("Reshape", sides, [1, 4, bins, -1]), perm=[0, 2, 1, 3]), axis=1)
        sides = g("Reshape", g("Conv", shares, np.arange(bins, dtype=float).reshape(1, bins, 1, 1)), [1, 4, -1])
    first, last = g("Sub", cells + 0.5, g.part(sides, 0, 2)), g("Add", cells + 0.5, g.part(sides, 2, 4))
    centred = [g("Div", g("Add", first, last), 2.0), g("Mul", g("Sub", last, first), stretch)]
    boxes = g("Mul", g("Concat", *([first, last] if table == "best" else centred), axis=1), strides)
    scores, more = g("Sigmoid", branch(len(CLASSES), 2, -0.5)), []
    if masks:
        more = [branch(masks)]
        g.conv(g("Resize", features[0], "", [1.0, 1, 2, 2]), 8, masks, name="output1")
    if points:
        raw = g("Reshape", branch(3 * points, 0.3), [1, points, 3, -1])
        places = g(
            "Mul", g("Add", g("Mul", g.part(raw, 0, 2, 2), float(gain)), cells + (0.5 if gain == 1 else 0)), strides
        )
        more = [g("Reshape", g("Concat", places, g("Sigmoid", g.part(raw, 2, 3, 2)), axis=2), [1, 3 * points, -1])]
    if table == "best":
        _best(g, boxes, scores, more)
    elif table == "rows":
        g(
            "Transpose",
            g("Concat", boxes, np.ones((1, 1, len(strides))), scores, axis=1),
            perm=[0, 2, 1],
            name="output0",
        )
    else:
        g("Concat", boxes, scores, *more, axis=1, name="output0")


def save(path, anchors=False, **form):
    g = Graph()
    pooled = (g("AveragePool", "images", kernel_shape=[stride] * 2, strides=[stride] * 2) for stride in STRIDES)
    features = [g("Tanh", g.conv(g("Sub", x, 0.5), 3, 8, 4)) for x in pooled]
    _anchored(g, features) if anchors else _free(g, features, **form)
    outputs = ["output0", *["output1"] * bool(form.get("masks"))]
    model = onnx.load(networks.save(path, g.nodes, {"images": [1, 3, *SIZE]}, outputs, g.weights))
    task = "segment" if form.get("masks") else "pose" if form.get("points") else "detect"
    stated = {"stride": "32", "names": str(dict(enumerate(CLASSES)))} | (
        {} if anchors else {"task": task, "imgsz": str(list(SIZE))}
    )
    onnx.helper.set_model_props(model, stated)
    onnx.save(model, path)
    return path
