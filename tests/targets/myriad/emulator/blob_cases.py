"""Define small models for the real compiler, each with its inputs and what the CPU plugin or ONNX Runtime gives."""

import functools
import importlib

import numpy as np
import onnx

from tests.targets.myriad.cases import ops, ov, random, reseed

_NOTED = {}


def normal(*shape, size=1.0):
    return random.normal(0, size, shape)


def distinct(*shape):
    """Between 0 and 1, and still all different in FP16."""
    count = int(np.prod(shape))
    return ((random.permutation(count) + 1) / (count + 1)).reshape(shape)


def constant(values, kind=np.float32):
    return ops.constant(np.array(values, kind))


def _feed(inputs):
    arrays = [np.asarray(array) for array in inputs]
    return {
        f"x{index}": array.astype(np.float16).astype(np.float32) if array.dtype.kind == "f" else array.astype(np.int32)
        for index, array in enumerate(arrays)
    }


def _save(name, feed, expected):
    np.savez(f"{name}.npz", **feed, **{f"y{index}": array for index, array in enumerate(expected)})


def _deferred(function):
    """Make a call only note the model, for `of` to return."""

    @functools.wraps(function)
    def note(name, *arguments, **options):
        _NOTED[name] = functools.partial(function, name, *arguments, **options)

    return note


@functools.cache
def of(module):
    """Return, by name, the functions that save a module's models. They run in the openvino toolchain."""
    _NOTED.clear()
    importlib.import_module(f"tests.targets.myriad.{module}")
    return dict(_NOTED)


def save(module, *names):
    models = of(module)
    for name in names:
        reseed(name)
        models[name]()


@_deferred
def from_ir(name, build, *inputs, expected=None):
    """`expected` makes the outputs of the inputs, where the CPU plugin is no reference."""
    feed = _feed(inputs)
    parameters = [ops.parameter(array.shape, array.dtype, name=key) for key, array in feed.items()]
    built = build(*parameters)
    model = ov.Model([ops.result(value) for value in (built if isinstance(built, list) else [built])], parameters)
    for prefix, ports in (("x", model.inputs), ("y", model.outputs)):
        for index, port in enumerate(ports):
            port.get_tensor().set_names({f"{prefix}{index}"})
    ov.save_model(model, f"{name}.xml", compress_to_fp16=False)
    if expected:
        _save(name, feed, expected(*feed.values()))
        return
    _save(name, feed, ov.Core().compile_model(model, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})(feed).to_tuple())


@_deferred
def from_onnx(name, body, *inputs, opset=18, **numbers):
    """`body` is in ONNX's text form, and computes y0, y1, … from x0, x1, … and the constants in `numbers`."""
    feed = _feed(inputs)
    declared = ", ".join(f"{'float' if a.dtype.kind == 'f' else 'int32'}{list(a.shape)} {k}" for k, a in feed.items())
    outputs = ", ".join(f"float[] y{index}" for index in range(10) if f"y{index} =" in body)
    imports = f'"": {opset}' + ', "com.microsoft": 1' * ("com.microsoft" in body)
    model = onnx.parser.parse_model(
        f"<ir_version: 10, opset_import: [{imports}]> m ({declared}) => ({outputs}) {{{body}}}"
    )
    for key, value in numbers.items():
        array = np.asarray(value)
        model.graph.initializer.append(
            onnx.numpy_helper.from_array(array.astype("f4") if array.dtype.kind == "f" else array, key)
        )
    onnx.save(model, f"{name}.onnx")
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level, options.log_severity_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL, 3
    _save(name, feed, onnxruntime.InferenceSession(f"{name}.onnx", options).run(None, feed))
