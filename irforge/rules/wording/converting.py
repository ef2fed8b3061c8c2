"""Failures of the converters, and of running a source."""

from irforge.base import contracts as said
from irforge.base.errors import TaskError, UnreadableModel, did_you_mean
from irforge.rules.wording import vendors

_CUT = "Cut the model before or after it with mo_params.input or mo_params.output"
_AGAIN = "It may be cut short, like half a download: download or export it again"
_FIX_SHAPES = 'Give every input its right, fixed shape, and freeze any that picks a branch: input = "x[1,8],flag->1".'

# UnreadableModel where another converter could do better.
_CAUSES: dict[vendors.ConverterCause, TaskError] = {
    "no rule": UnreadableModel(
        f"The converter has no rule for the operation {{}}. {_CUT}, or export the model without it."
    ),
    "unknown layer": UnreadableModel(
        f"Model Optimizer does not know the layer or operation {{}}. {_CUT}, or add it with mo_params.extensions."
    ),
    "caffe fork": TaskError(
        'The prototxt uses "{}", which comes from a fork of Caffe. Remove it, or give that fork\'s caffe_pb2.py '
        "folder as mo_params.caffe_parser_path."
    ),
    "no name": TaskError(
        'The model has nothing named "{}". Check the names in mo_params; `irforge add` lists inputs and outputs.',
        key="mo_params",
    ),
    "mxnet weights": TaskError(f"MXNet cannot read the weights file. {_AGAIN}."),
    "ir weights": TaskError(f"The .bin does not hold the weights that the .xml lists. {_AGAIN}."),
    "kaldi ends": TaskError(f"The Kaldi model ends too early. {_AGAIN}."),
    "no shape": TaskError(
        'The model does not state its input\'s shape. Add it: mo_params = {{ input_shape = "[1,3,224,224]" }}.',
        key="mo_params",
    ),
}


def _converter(text: str) -> TaskError:
    found = vendors.converter(text)
    if not isinstance(found, vendors.Unrecognised):
        pattern = _CAUSES[found[0]]
        return type(pattern)(str(pattern).format(found[1]), key=pattern.key)
    operation = f"its operation {found.operation} fails.\n" if found.operation else ""
    advice = f"If it names an operation: c{_CUT[1:]}, or export the model again."
    return UnreadableModel(
        f"The model cannot be converted: {operation}{found.gist}\n{_FIX_SHAPES if found.about_shapes else advice}"
    )


def _options(failure: said.Failure) -> tuple[str, str] | None:
    """The message, and the option to blame."""
    match failure:
        case said.OptionsRefused():
            return "Model Optimizer refused the options; the end of the log says why.", ""
        case said.NoSuchName(name, option, inputs):
            return f'The model has nothing named "{name}". Its inputs are: {", ".join(inputs[:8])}.', option
        case said.NoSuchConfiguration(name, known):
            message = f"{name} is neither beside the manifest nor among Model Optimizer's own configurations."
            return message + did_you_mean(name, known), "transformations_config"
        case said.BadFrozenValue(name, shape):
            fits = f"does not fit its shape, {shape}" if shape is not None else "is no number, boolean or list of those"
            return f"The value that {name} is frozen to {fits}. Correct it.", ""
        case said.ShapeCount(shapes, count):
            return f"input_shape has {shapes} shapes, but the model has {count} inputs.", ""
        case said.ListCount(option, lists, inputs):
            message = f"{option} has {lists} lists, but the inputs are: {', '.join(inputs)}."
            return f"{message} Name them, as in input[1,2,3].", option
        case said.NotAnInput(option, name, inputs):
            return f'{option} names "{name}", but the inputs are: {", ".join(inputs)}.', option
        case said.ChannelCount(option, values, tensor, channels, shape):
            message = f"{option} has {values} values, but {tensor} has {channels} channel{'s' * (channels != 1)}"
            return f"{message} (its shape is {shape}). Give one value for each channel.", option
        case said.OtherAxes(source, target):
            return f"{source} and {target} do not name the same axes.", "layout"
        case said.NothingToReverse(shapes):
            has = ", ".join(f"{name} {shape}" for name, shape in shapes.items())
            message = f"reverse_input_channels needs an input with 3 channels, and this model has {has}. Remove it."
            return message, "reverse_input_channels"
        case said.ShapeUnstated(name):
            return f'The model does not state the shape of {name}. Add it: input = "{name}[1,3,224,224]".', ""
    return None


def _sources(failure: said.Failure) -> str | None:
    match failure:
        case said.KaldiFailed(text, program):
            return f"Kaldi's {program} failed: {vendors.kaldi(text)}"
        case said.Misread(what):
            return (
                f"The converter ignores {what}, so the blob would be wrong. Export the model without that, or cut it "
                "before that node with mo_params.output."
            )
        case said.StringInput(tensor):
            return f"{tensor} is a string, which no target takes. Cut after it with mo_params.input."
        case said.BrokenPrototxt(path):
            return f"{path} is cut short, or its braces do not match. Download it again, or correct it."
        case said.TrainingPrototxt(path):
            return f"{path} declares no input; it looks like a training network. Give its deploy.prototxt."
        case said.TrainingGraph(path, inputs, outputs):
            return (
                f"{path} is a training graph, so say which part to convert. Likely inputs: {', '.join(inputs)}. "
                f"Likely outputs: {', '.join(outputs)}. For example, with your own shape:\n"
                f'mo_params = {{ input = "{"".join(inputs[:1])}[1,224,224,3]", output = "{"".join(outputs[:1])}" }}'
            )
        case said.UnreadableComponents(path, names):
            return (
                f"Model Optimizer cannot read the nnet1 component <{'>, <'.join(names)}> in {path}. Remove it with "
                "nnet-copy (--remove-first-components), and apply it to the features in your application."
            )
        case said.NoSuchTensor(name):
            return f"it has no tensor that matches the IR's {name}."
        case said.KaldiCannotCut():
            return "Kaldi cannot cut an nnet1 or nnet2 network by name."
    return None


def error(failure: said.Failure) -> TaskError | None:
    if isinstance(failure, said.ConverterFailed):
        return _converter(failure.text)
    if isinstance(failure, said.Misread) and failure.only_by_mo:
        return UnreadableModel(f'Model Optimizer ignores {failure.what}. Use converter = "ovc".')
    if found := _options(failure):
        return TaskError(found[0], key=f"mo_params.{found[1]}".rstrip("."))
    return TaskError(message) if (message := _sources(failure)) else None
