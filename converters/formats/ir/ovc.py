"""Converts with today's OpenVINO, with the meaning that Model Optimizer gives the same options."""

import glob
import os
from typing import Any

import numpy as np
from openvino._offline_transformations import apply_moc_transformations, compress_quantize_weights_transformation
from openvino.frontend import FrontEndManager
from openvino.preprocess import PrePostProcessor

from ...contracts import Cut, Failure, Params
from ...graphs import inference, preprocessing, signature
from ...graphs.api import Model, Output, ops, ov, shape_of
from ...runtime.protocol import failure_of
from .. import asked, failures
from ..failures import NoSuchName, ShapeCount, TakesIntegers
from ..onnx import repairs
from ..tensorflow import training_graphs
from ..tflite import rules as tflite_rules
from ..tflite import states as tflite_states
from . import finishing, guards, sources
from .contracts import OVC, Conversion, Converted


def _partial_shape(shape: list[Any]) -> Any:
    return ov.PartialShape("[" + ",".join("?" if size == -1 else str(size) for size in shape) + "]")


def _place(source: Any, name: str, option: str) -> Any:
    """Return a tensor by its name, or by that of the operation which takes it (for an input) or gives it."""
    place = source.get_place_by_tensor_name(name)
    if place is None and (operation := source.get_place_by_operation_name(name)):
        place = operation.get_source_tensor() if option == "input" else operation.get_target_tensor()
    if place is None:
        raise NoSuchName(name, option, [place.get_names()[0] for place in source.get_inputs()])
    return place


def _cut_onnx(path: str, params: Params) -> tuple[str, Params]:
    """Cut the file, as today's ONNX front end cannot. Return its path, and the options that remain."""
    import onnx

    from ..onnx import graph

    model, named = onnx.load(path, load_external_data=False), [cut for cut in params.get("input", ()) if cut["name"]]
    tensors = {}
    for option, names in (("input", [str(cut["name"]) for cut in named]), ("output", params.get("output", []))):
        known = graph.tensor_names(model.graph, option)
        if unknown := [name for name in names if name not in known]:
            raise NoSuchName(unknown[0], option, [value.name for value in model.graph.input])
        tensors[option] = [known[name] for name in names]
    types = {value.name: value for value in model.graph.input}
    if "output" not in params and set(tensors["input"]) <= types.keys():
        return path, params
    if not set(tensors["input"]) <= types.keys():
        types.update((value.name, value) for value in onnx.shape_inference.infer_shapes(model).graph.value_info)
    float_type = onnx.TensorProto.FLOAT
    inputs = [
        types.get(name) or onnx.helper.make_tensor_value_info(name, float_type, None) for name in tensors["input"]
    ]
    path = graph.extract(model, path, inputs, tensors["output"] or [value.name for value in model.graph.output])
    renamed: list[Cut] = [{**cut, "name": name} for cut, name in zip(named, tensors["input"])]
    return path, {"input": renamed or params.get("input", [])}


def _from_source(request: Conversion) -> Model:
    form, params = request["form"], request["params"]
    front_end = FrontEndManager().load_by_framework(form["framework"])
    for extension in [*glob.glob("in/extensions/cpu.so"), *(f"in/{name}" for name in params.get("extensions", ()))]:
        front_end.add_extension(os.path.abspath(extension))
    path = f"in/{form['path']}"
    for extension in tflite_rules.extensions(path) if form["framework"] == "tflite" else ():
        front_end.add_extension(extension)
    if form["framework"] == "onnx":
        if params.keys() & {"input", "output"}:
            path, params = _cut_onnx(path, params)
        path = repairs.spelt_out(path, params)
    source = front_end.load([path, f"in/{form['checkpoint']}"] if "checkpoint" in form else path)
    cuts = params.get("input", [])
    named = [cut for cut in cuts if cut["name"]]
    inputs = [_place(source, str(cut["name"]), "input") for cut in named]
    outputs = [_place(source, name, "output") for name in params.get("output", ())]
    inner = [place for place in inputs if not any(place.is_equal(existing) for existing in source.get_inputs())]
    if inner:
        source.extract_subgraph(inputs, outputs or source.get_outputs())
    elif outputs:
        source.override_all_outputs(outputs)
    places = [_place(source, str(cut["name"]), "input") for cut in named] or source.get_inputs()
    if cuts and len(cuts) != len(places):
        raise ShapeCount(len(cuts), len(places))
    for cut, place in zip(cuts, places):
        if cut["shape"] is not None:
            source.set_partial_shape(place, _partial_shape(cut["shape"]))
        if cut["type"]:
            source.set_element_type(place, getattr(ov.Type, cut["type"].lower()))
    model = front_end.convert(source)
    if form["framework"] == "onnx":
        repairs.keep_tests_for_masked_rows(model)
    for port in model.outputs if form["framework"] == "paddle" else ():  # A last sum may have its product's name.
        port.get_tensor().set_names({port.get_node().get_friendly_name().removesuffix("/Result")})
    for cut, port in zip(
        request["params"]["input"] if inner or (named and params is not request["params"]) else (), model.inputs
    ):
        port.get_tensor().add_names({cut["name"]})
    for name, port in zip(request["params"].get("output", ()), model.outputs):
        port.get_tensor().add_names({name})
    return model


def _reshape(model: Model, params: Params) -> None:
    cuts = [cut for cut in params.get("input", ()) if cut["shape"] is not None]
    shapes = preprocessing.assign(cuts, list(model.inputs), "input")
    if cuts:
        model.reshape({index: _partial_shape(cut["shape"] or []) for index, cut in enumerate(shapes) if cut})


def _from_export(request: Conversion) -> Model:
    """Convert an export, which has made the cuts and set the shapes, and give its ends the source's names."""
    form = request["form"]
    if form["path"].endswith(".xml"):
        return inference.read(path=form["path"])
    ends = form["ends"]
    model = _from_source({**request, "params": {}})
    # A result that is an input has only that input's tensor name, and two results may share all their names.
    by_node = {port.get_node().get_friendly_name(): port for port in model.outputs}
    outputs = [by_node[end] if end in by_node else model.output(end) for end in ends["outputs"].values()]
    inputs = {name: port for name, end in ends["inputs"].items() for port in model.inputs if end in port.get_names()}
    for name, port in (*inputs.items(), *zip(ends["outputs"], outputs)):
        port.get_node().set_friendly_name(name)
        port.get_tensor().set_names({name})
    # Both ends get both names, or OpenVINO loses one where a result is an input, or is given twice.
    for name, port in inputs.items():
        port.get_tensor().add_names({name})
    for name, port in zip(ends["outputs"], outputs):
        source = port.get_node().input_value(0)
        port.get_tensor().add_names({name, *(source.get_names() & inputs.keys())})
        source.get_tensor().add_names({name})
    results, parameters = [port.get_node() for port in outputs], [port.get_node() for port in inputs.values()]
    exported = ov.Model(results, parameters, model.get_friendly_name())
    _reshape(exported, request["params"])
    return exported


def _inner_tensor(model: Model, name: str, option: str) -> Output:
    for node in model.get_ordered_ops():
        for output in node.outputs():
            if name in output.get_names():
                return output
    for node in model.get_ordered_ops():
        if node.get_friendly_name() == name:
            return node.input_value(0) if option == "input" and node.get_input_size() else node.output(0)
    raise NoSuchName(name, option, [port.get_node().get_friendly_name() for port in model.inputs])


def from_ir(params: Params) -> Model:
    core = inference.new_core()
    for extension in params.get("extensions", ()):
        core.add_extension(f"in/{extension}")
    model = core.read_model("in/model.xml")
    if "output" in params:
        outputs = [_inner_tensor(model, name, "output") for name in params["output"]]
        for name, output in zip(params["output"], outputs):
            output.get_tensor().add_names({name})
        model = ov.Model(outputs, model.get_sinks(), model.get_parameters(), model.get_friendly_name())
    _reshape(model, params)
    return model


def freeze(model: Model, params: Params) -> None:
    values = asked.frozen(params)
    for parameter in model.get_parameters():
        for name in preprocessing.names_of(parameter.output(0)) & values.keys():
            value = np.asarray(values[name], parameter.get_element_type().to_dtype())
            shape = shape_of(parameter.output(0))
            if shape is not None and -1 not in shape:
                if value.size not in (1, np.prod(shape)):
                    raise Failure(
                        f"The value that {name} is frozen to does not fit its shape, {shape}. Correct it.", "mo_params"
                    )
                value = np.broadcast_to(value, shape) if value.size == 1 and shape else value.reshape(shape)
            parameter.output(0).replace(ops.constant(value.copy()).output(0))
            model.remove_parameter(parameter)
    model.validate_nodes_and_infer_types()


def _preprocess(model: Model, details: preprocessing.Details) -> Model:
    editor = PrePostProcessor(model)
    for index, detail in enumerate(details.inputs):
        steps, port = detail["preprocessing"], editor.input(index)
        if detail["source_layout"] and (steps or detail["source_axes"]):
            port.model().set_layout(ov.Layout(detail["source_layout"]))
            port.tensor().set_layout(ov.Layout(detail["layout"]))
        if steps and (steps["mean"] or steps["scale"]) and not model.input(index).get_element_type().is_real():
            raise TakesIntegers(model.input(index).get_any_name())
        if steps and steps["reverse_channels"]:
            port.preprocess().reverse_channels()
        for name, values in (("mean", steps["mean"]), ("scale", steps["scale"])) if steps else ():
            if values:
                getattr(port.preprocess(), name)(values if len(values) > 1 else values[0])
    for index, detail in enumerate(details.outputs):
        if detail["source_axes"]:
            editor.output(index).postprocess().convert_layout(np.argsort(detail["source_axes"]).tolist())
    return editor.build()


@OVC.serve
def run(request: Conversion) -> Converted:
    form, params = request["form"], request["params"]
    is_ir = form["framework"] == "ir"
    prepared = sources.prepare(request)
    training_graphs.require_cuts(request)
    try:
        if prepared.variables:  # The file is cut already.
            model = tflite_states.attach(_from_source({**request, "params": {}}), prepared)
            _reshape(model, params)
        else:
            model = from_ir(params) if is_ir else _from_export(request) if "ends" in form else _from_source(request)
        freeze(model, params)
        if "batch" in params:
            ends = [(index, shape_of(port), preprocessing.names_of(port)) for index, port in enumerate(model.inputs)]
            model.reshape(
                {index: asked.with_batch(params, shape, names, index) for index, shape, names in ends if shape}
            )
        details = preprocessing.describe(model, params, form["framework"])
        if params:
            model = _preprocess(model, details)
        if not is_ir:
            guards.before_transformations(model)
            apply_moc_transformations(model, cf=bool(params.get("static_shape")), smart_reshape=True)
            compress_quantize_weights_transformation(model)
    except Failure:
        raise
    except Exception as error:
        raise failures.of_converter(failure_of(error), error) from error
    signature.number_generated_names(model)
    described = finishing.finish(model, details, request, prepared.stored_names)
    signature.save(model, fp16=request["fp16"] and (bool(params) or not is_ir))
    return {"signature": described, "largest": signature.largest(model)}
