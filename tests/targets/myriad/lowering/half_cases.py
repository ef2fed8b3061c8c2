"""Models that are right in FP32, and that a plain translation to MYRIAD gets wrong."""

import numpy as np

from tests.targets.myriad.cases import make, ops
from tests.targets.myriad.emulator.blob_cases import constant, from_ir, from_onnx, normal

LOWEST = float(np.finfo(np.float32).min)


def rows(width=48):
    """Huge, ordinary, so small that epsilon decides, far from zero, constant, and all zeros."""
    sizes = np.array([3000, 1, 0.003, 0.001, 1, 0, 0])[:, None]
    return (normal(7, width) * sizes + np.array([0, 0, 0, 0, 40, 5, 0])[:, None])[None]


NUMBERS = {"eps": 1e-5, "two": 2.0, "one": 1.0, "zero": 0.0, "last": [-1], "root": -0.5}
NUMBERS |= {"width": 48.0, "fewer": 47.0, "share": 48**-0.5}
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
    "layer-norm-unbiased": f"""{CENTRE} s = Mul(c, c) v = ReduceMean(s, last) t = Mul(v, width) u = Div(t, fewer)
        e = Add(u, eps) d = Sqrt(e) y0 = Div(c, d)""",
    "layer-norm-of-std": f"""{CENTRE} s = Mul(c, c) v = ReduceMean(s, last) t = Mul(v, width) u = Div(t, fewer)
        d = Sqrt(u) e = Add(d, milli) again = ReduceMean(x0, last) c2 = Sub(x0, again) g = Mul(gain, c2) y0 = Div(g, e)""",
    "layer-norm-jax": """t = ReduceSum<keepdims = 0>(x0, last) m = Div(t, width) s = Mul(x0, x0)
        u = ReduceSum<keepdims = 0>(s, last) q = Div(u, width) mm = Mul(m, m) w = Sub(q, mm) v = Max(zero, w)
        mean = Unsqueeze(m, last) c = Sub(x0, mean) k = Unsqueeze(v, last) e = Add(k, eps) d = Sqrt(e) r = Reciprocal(d)
        g = Mul(r, gain) y0 = Mul(c, g)""",
    "layer-norm-of-onnx": """f = Flatten<axis = 2>(x0) u = Cast<to = 1>(f) mean = ReduceMean(u, last) s = Mul(u, u)
        q = ReduceMean(s, last) mm = Mul(mean, mean) v = Sub(q, mm) e = Add(v, eps) d = Sqrt(e) c = Sub(u, mean)
        n = Div(c, d) g = Mul(n, gain) size = Shape(x0) y0 = Reshape(g, size)""",
    "layer-norm-pooled": """mean = GlobalAveragePool(x0) c = Sub(x0, mean) s = Mul(c, c) v = GlobalAveragePool(s)
        e = Add(v, eps) r = Pow(e, root) y0 = Mul(c, r)""",
    "layer-norm-of-microsoft": """y0 = com.microsoft.SkipLayerNormalization<epsilon = 1e-5>(x0, x0, gain, bias)""",
    "rms-norm-of-microsoft": """y0 = com.microsoft.SkipSimplifiedLayerNormalization<epsilon = 1e-5>(x0, x0, gain)""",
    "rms-norm-with-casts": """h = Cast<to = 10>(x0) f = Cast<to = 1>(h) s = Pow(f, two) v = ReduceMean(s, last)
        e = Add(v, eps) d = Sqrt(e) r = Div(one, d) f2 = Cast<to = 1>(h) n = Mul(f2, r) k = Add(one, gain) y0 = Mul(n, k)""",
    "rms-norm-summed": """s = ReduceSumSquare(x0, last) v = Div(s, width) e = Add(v, eps) d = Sqrt(e) y0 = Div(x0, d)""",
    "rms-norm-of-length": """n = ReduceL2(x0, last) r = Mul(n, share) e = Add(r, tiny) q = Div(x0, e) y0 = Mul(gain, q)""",
    "rms-norm-without-axes": """s = Pow(x0, two) v = ReduceMean<keepdims = 0>(s, last) e = Add(v, eps) d = Sqrt(e)
        r = Reciprocal(d) k = Unsqueeze(r, last) y0 = Mul(x0, k)""",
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
    if "microsoft" not in name:
        from_onnx(f"{name}-mo", body, data, tiny=1e-12, milli=1e-3, **NUMBERS)
from_onnx(  # These look like a normalisation of rows, but each column is divided, or has a mean taken from it.
    "unit-length-crosswise",
    """n = ReduceL2<keepdims = 0>(x0, last) y0 = Div(x0, n) s = Shape(x0) d = Expand(n, s) y1 = Div(x0, d)
    m = ReduceMean<keepdims = 0>(x0, last) c = Sub(x0, m) l = ReduceL2(c, last) y2 = Div(c, l)""",
    normal(5, 5) * [[1], [2], [3], [4], [500]],
    **NUMBERS,
)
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
    ("before-the-scale", "v = Cast<to = 9>(x2) f = Where(v, p, low) l = Div(f, eight) y0 = Softmax(l)", LOWEST),
    (
        "spelt-out",
        f"{ADDED} t = ReduceMax(l, last) c = Sub(l, t) e = Exp(c) u = ReduceSum(e, last) y0 = Div(e, u)",
        LOWEST,
    ),
    ("reshaped", f"{ADDED} r = Flatten<axis = 3>(l) y0 = Softmax(r)", LOWEST),
    ("of-bert-reshaped", f"{ADDED} r = Flatten<axis = 3>(l) y0 = Softmax(r)", -10000.0),
    ("floored", f"{ADDED} f = Max(l, low) y0 = Softmax(f)", LOWEST),
    ("causal-too", f"{ADDED} both = Add(l, causal) y0 = Softmax(both)", -1e9),
    ("guarded", f"{CHOSEN} {GUARDED}", -np.inf),
    ("guarded-in-vain", f"{CHOSEN} {GUARDED}", LOWEST),
    ("filled-and-guarded", f"{FILLED} {GUARDED}", -np.inf),
):
    causal = np.triu(np.full((6, 6), -1e9), 1)
    inputs = normal(2, 2, 6, 8, size=3), normal(2, 2, 6, 8, size=3), VISIBLE
    from_onnx(
        f"mask-{name}", f"{SCORES} {body}", *inputs, eight=8.0, one=1.0, zero=0.0, low=low, causal=causal, last=[-1]
    )
inputs = normal(2, 2, 6, 8, size=5), normal(2, 2, 6, 8, size=5), (VISIBLE - 1) * 65504.0 * [[[[1]]], [[[0]]]]
from_onnx("mask-from-outside", f"{SCORES} l = Add(s, x2) y0 = Softmax(l)", *inputs, eight=8.0)
LARGE = np.eye(8)[None, None, :6] * 400
from_onnx("scores-past-the-range", f"{SCORES} y0 = Softmax(s)", LARGE, LARGE, eight=8.0)
for name, body in {
    "of-einsum": 'p = Einsum<equation = "bhid,bhjd->bhij">(x0, x1) s = Div(p, eight) y0 = Softmax(s)',
    "of-einsum-turned": 'p = Einsum<equation = "bhid,bhjd->bihj">(x0, x1) s = Div(p, eight) y0 = Softmax(s)',
    "with-a-bias": "k = Transpose<perm = [0, 1, 3, 2]>(x1) p = MatMul(x0, k) b = Add(p, bias) s = Div(b, eight) y0 = Softmax(s)",
    "capped": f"{SCORES} c = Div(s, eight) t = Tanh(c) l = Mul(t, eight) y0 = Softmax(l)",
    "spelt-out": f"{SCORES} m = ReduceMax(s, last) c = Sub(s, m) e = Exp(c) t = ReduceSum(e, last) y0 = Div(e, t)",
    "of-attention": "y0 = Attention<is_causal = 1>(x0, x1, x1)",
}.items():
    from_onnx(f"scores-{name}", body, LARGE, LARGE, opset=23, eight=8.0, last=[-1], bias=normal(6, 6))
from_onnx("scores-of-exp", "e = Exp(x0) t = ReduceSum(e, last) y0 = Div(e, t)", normal(4, 9, size=10), last=[-1])
from_onnx(
    "scores-log-sum-exp",
    "e = Exp(x0) t = ReduceSum<keepdims = 0>(e, last) y0 = Log(t) y1 = ReduceLogSumExp(x1)",
    normal(4, 9, size=10) - [[0], [0], [-20], [40]],
    np.zeros((256, 300)),
    last=[-1],
)
LEVELS = np.logspace(-5, 3, 9)[:, None]
REAL, IMAGINARY, POWER = (
    normal(9, 16) * LEVELS,
    normal(9, 16) * LEVELS,
    "a = Mul(x0, x0) b = Pow(x1, two) p = Add(a, b)",
)
from_onnx("log-of-power", f"{POWER} g = Add(p, tiny) y0 = Log(g)", REAL, IMAGINARY, two=2.0, tiny=1e-10)
from_onnx(
    "log-of-bands",
    f"{POWER} m = MatMul(p, bands) g = Max(m, tiny) y0 = Log(g)",
    REAL,
    IMAGINARY,
    two=2.0,
    tiny=1e-10,
    bands=np.abs(normal(16, 4)) * [0.01, 0.01, 0.01, 0],
)
from_onnx("magnitude", f"{POWER} y0 = Sqrt(p)", REAL, IMAGINARY, two=2.0)
from_onnx(
    "log-of-quiet-bands",
    "p = Mul(x0, x0) m = MatMul(p, bands) g = Add(m, tiny) y0 = Log(g)",
    normal(9, 16) * np.logspace(1, -3.5, 16),
    tiny=1e-10,
    bands=np.kron(np.eye(8), [[0.02], [0.001]]),
)
from_onnx("log-of-clipped", "p = Mul(x0, x0) g = Clip(p, low, high) y0 = Log(g)", REAL, low=1e-5, high=2e4)
