"""Models that are right in FP32, and that a plain translation to MYRIAD gets wrong."""

import numpy as np
from openvino import opset16 as ops

from converters.lowering.toolkit import make
from tests.blob_cases import constant, from_ir, from_onnx, normal

LOWEST = float(np.finfo(np.float32).min)


def rows(width=48):
    """Huge, ordinary, so small that epsilon decides, far from zero, constant, and all zeros."""
    sizes = np.array([3000, 1, 0.003, 0.001, 1, 0, 0])[:, None]
    return (normal(7, width) * sizes + np.array([0, 0, 0, 0, 40, 5, 0])[:, None])[None]


NUMBERS = {"eps": 1e-5, "two": 2.0, "one": 1.0, "zero": 0.0, "last": [-1], "root": -0.5}
NUMBERS |= {"gain": 1 + normal(48, size=0.2), "bias": normal(48, size=0.2)}
CENTRE = "mean = ReduceMean(x0, last) c = Sub(x0, mean)"
SPELLINGS = {
    "layer-norm": "y0 = LayerNormalization(x0, gain, bias)",
    "layer-norm-pytorch": f"""{CENTRE} s = Pow(c, two) v = ReduceMean(s, last) e = Add(v, eps) d = Sqrt(e) n = Div(c, d)
        g = Mul(n, gain) y0 = Add(g, bias)""",
    "layer-norm-keras": f"""{CENTRE} s = Mul(c, c) v = ReduceMean(s, last) e = Add(v, eps) d = Sqrt(e) r = Reciprocal(d)
        k = Mul(r, gain) a = Mul(x0, k) m = Mul(mean, k) b = Sub(bias, m) y0 = Add(a, b)""",
    "layer-norm-flax": f"""{CENTRE} s = Mul(x0, x0) q = ReduceMean(s, last) mm = Mul(mean, mean) w = Sub(q, mm)
        v = Max(zero, w) e = Add(v, eps) r = Pow(e, root) k = Mul(r, gain) y0 = Mul(c, k)""",
    "layer-norm-epsilon-outside": f"""{CENTRE} s = Pow(c, two) v = ReduceMean(s, last) d = Sqrt(v) e = Add(d, milli)
        g = Mul(gain, c) y0 = Div(g, e)""",
    "rms-norm-llama": """s = Pow(x0, two) v = ReduceMean(s, last) e = Add(v, eps) d = Sqrt(e) r = Div(one, d)
        n = Mul(x0, r) y0 = Mul(gain, n)""",
    "rms-norm-gain-first": """s = Mul(x0, x0) v = ReduceMean(s, last) e = Add(eps, v) r = Pow(e, root) k = Mul(r, gain)
        y0 = Mul(k, x0)""",
    "unit-length-pytorch": """n = ReduceL2(x0, last) f = Clip(n, tiny) s = Shape(x0) d = Expand(f, s) y0 = Div(x0, d)""",
    "unit-length-tensorflow": """s = Mul(x0, x0) t = ReduceSum(s, last) f = Max(t, tiny) d = Sqrt(f) r = Reciprocal(d)
        y0 = Mul(x0, r)""",
    "unit-length-with-a-floor": """s = Pow(x0, two) t = ReduceSum(s, last) n = Sqrt(t) a = Add(n, milli) y0 = Div(x0, a)
        b = Max(n, one) y1 = Div(x0, b) y2 = Log(a)""",
}
for name, body in SPELLINGS.items():
    # Keras subtracts two large products, which FP16 cannot do for a row that is far from zero.
    data = rows()[:, [0, 1, 2, 3, 6]] if "keras" in name else rows()
    from_onnx(name, body, data, tiny=1e-12, milli=1e-3, **NUMBERS)
for name in ("layer-norm-pytorch", "rms-norm-llama"):
    from_onnx(f"{name}-mo", SPELLINGS[name], rows(), **NUMBERS)
from_onnx("layer-norm-bert", SPELLINGS["layer-norm-pytorch"], rows(), **NUMBERS | {"eps": 1e-12})
from_onnx("rms-norm", "y0 = RMSNormalization<epsilon = 1e-6>(x0, gain)", rows(), opset=23, **NUMBERS)
from_ir(
    "mvn",
    lambda x: [
        *(
            ops.mvn(x, constant(axes, "i8"), True, 1e-3, mode)
            for axes in ([1], [0, 3])
            for mode in ("inside_sqrt", "outside_sqrt")
        ),
        make("MVN", 2, [x], across_channels=False, normalize_variance=True, eps=1e-5),
        ops.group_normalization(x, constant(normal(4)), constant(normal(4)), 2, 1e-5),
    ],
    normal(2, 4, 3, 5, size=0.003),
)


def unit_lengths(*choices):
    return lambda x: [
        ops.multiply(make("NormalizeL2", 1, [x, axes], eps=epsilon, eps_mode=mode), constant(normal(x.shape[-1])))
        for axes in choices
        for epsilon, mode in ((1e-12, "max"), (1.0, "max"), (1.0, "add"))
    ]


from_ir("unit-length-4", unit_lengths([1], [3], [2, 3], [0, 2]), normal(2, 3, 4, 5))
from_ir("unit-length-3", lambda x: [*unit_lengths([1], [-1])(x), ops.grn(x, 0.5)], normal(2, 3, 5))
from_ir("unit-length-2", unit_lengths([0], [1]), normal(3, 5))
from_onnx(  # Today's CPU plugin truncates the bias too.
    "lrn-attributes",
    " ".join(
        f"y{index} = LRN<alpha = {alpha}, bias = {bias}, size = {size}>(x0)"
        for index, (alpha, bias, size) in enumerate([(0.01, 0.5, 3), (0.01, 2.5, 5), (2e-5, 1.0, 5), (0.001, 1e-6, 3)])
    ),
    normal(2, 6, 4, 5, size=50),
)
from_ir(
    "lrn-shapes",
    lambda x, flat: [
        ops.lrn(value, constant(axes, "i8"), alpha, 0.75, 2.0, size)
        for value, axes, alpha, size in ((x, [1], 0.01, 4), (x, [2, 3], 3e-5, 3), (flat, [1], 0.01, 3))
    ],
    normal(2, 6, 4, 5, size=50),
    normal(2, 6, 5, size=50),
)

from_onnx("max-with-lowest", "y0 = Max(x0, lowest)", normal(2, 8, size=20000).clip(-6e4, 6e4) - 5000, lowest=LOWEST)
from_onnx(
    "where-then-is-inf",
    "t = Less(x0, zero) w = Where(t, low, x0) i = IsInf(w) y0 = Cast<to = 1>(i) y1 = Softmax(w)",
    np.abs(normal(3, 4)) * [1, -1, 1, -1],
    zero=0.0,
    low=-np.inf,
)

# The second picture's keys are all masked, and the first lacks its first two, which a causal row may be left with.
VISIBLE = np.array([[0, 0, 1, 1, 1, 1], [0] * 6]).reshape(2, 1, 1, 6)
SCORES = "k = Transpose<perm = [0, 1, 3, 2]>(x1) p = MatMul(x0, k) s = Div(p, eight)"
ADDED = "v = Cast<to = 1>(x2) h = Sub(one, v) m = Mul(h, low) l = Add(s, m)"
CHOSEN = "v = Cast<to = 9>(x2) m = Where(v, zero, low) l = Add(s, m)"
FILLED = "v = Cast<to = 9>(x2) l = Where(v, s, low)"
GUARDED = "w = Softmax(l) n = IsNaN(w) y0 = Where(n, zero, w)"
for name, body, low in (
    ("added", f"{ADDED} y0 = Softmax(l)", LOWEST),
    ("added-mo", f"{ADDED} y0 = Softmax(l)", LOWEST),
    ("of-bert", f"{ADDED} y0 = Softmax(l)", -10000.0),
    ("subtracted", "v = Cast<to = 1>(x2) h = Sub(one, v) m = Mul(h, low) l = Sub(s, m) y0 = Softmax(l)", 1e9),
    ("filled", f"{FILLED} y0 = Softmax(l)", LOWEST),
    ("causal-too", f"{ADDED} both = Add(l, causal) y0 = Softmax(both)", -1e9),
    ("guarded", f"{CHOSEN} {GUARDED}", -np.inf),
    ("guarded-in-vain", f"{CHOSEN} {GUARDED}", LOWEST),
    ("filled-and-guarded", f"{FILLED} {GUARDED}", -np.inf),
):
    causal = np.triu(np.full((6, 6), -1e9), 1)
    inputs = normal(2, 2, 6, 8, size=3), normal(2, 2, 6, 8, size=3), VISIBLE
    from_onnx(f"mask-{name}", f"{SCORES} {body}", *inputs, eight=8.0, one=1.0, zero=0.0, low=low, causal=causal)
inputs = normal(2, 2, 6, 8, size=5), normal(2, 2, 6, 8, size=5), (VISIBLE - 1) * 65504.0 * [[[[1]]], [[[0]]]]
from_onnx("mask-from-outside", f"{SCORES} l = Add(s, x2) y0 = Softmax(l)", *inputs, eight=8.0)
LARGE = np.eye(8)[None, None, :6] * 400
from_onnx("scores-past-the-range", f"{SCORES} y0 = Softmax(s)", LARGE, LARGE, eight=8.0)
