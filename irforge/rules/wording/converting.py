"""Failures of the converters, and of running a source."""

from irforge.base.errors import NeedsShapes, TaskError, UnreadableModel, did_you_mean, suggest
from irforge.rules.wording import said, vendors

_AGAIN = "It may be cut short, like half a download: download or export it again"

# UnreadableModel where another converter, or a cut, could do better.
_CAUSES: dict[vendors.ConverterCause, TaskError] = {
    "no rule": UnreadableModel("The converter has no rule for the operation {}."),
    "unknown layer": UnreadableModel(
        "Model Optimizer does not know the layer or operation {}. mo_params.extensions can add it."
    ),
    "caffe fork": UnreadableModel(
        'The prototxt uses "{}", which comes from a fork of Caffe. mo_params.caffe_parser_path takes the folder of '
        "that fork's caffe_pb2.py."
    ),
    "no name": TaskError(
        'The model has nothing named "{}". Check the names in mo_params; `irforge add` lists inputs and outputs.',
        key="mo_params",
    ),
    "mxnet weights": TaskError(f"MXNet cannot read the weights file. {_AGAIN}."),
    "ir weights": TaskError(f"The .bin does not hold the weights that the .xml lists. {_AGAIN}."),
    "kaldi ends": TaskError(f"The Kaldi model ends too early. {_AGAIN}."),
    "denied": TaskError(
        'The converter was denied access to "{}". It can write only in its scratch folder, so an extension that '
        "writes files must put them in $TMPDIR."
    ),
    "no shape": NeedsShapes("The model does not state its input's shape.", key="mo_params"),
}


def _converter(text: str) -> TaskError:
    found = vendors.converter(text)
    if not isinstance(found, vendors.Unrecognised):
        pattern = _CAUSES[found[0]]
        error = type(pattern)(str(pattern).format(found[1]), key=pattern.key)
        return error.of(found[1].split(", ")) if isinstance(error, UnreadableModel) else error
    cause = "the shapes of its tensors do not work out" if found.about_shapes else "the converter fails on it"
    if found.operation:
        cause = f"its operation {found.operation} fails" + " on the shapes that it gets" * found.about_shapes
    error = UnreadableModel(f"The model cannot be converted: {cause}. The converter said:\n{found.gist}")
    return error.of(vendors.nodes(text))


def _options(failure: said.OldFailure) -> tuple[str, str] | None:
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
        case said.TakesIntegers(tensor):
            cause = "A quantised model has its own built in"
            return f"{tensor} takes integers, so it can have no mean or scale. {cause}. Remove them.", ""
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
    return None


def _sources(failure: said.OldFailure) -> str | None:
    match failure:
        case said.KaldiFailed(text, program):
            return f"Kaldi's {program} failed: {vendors.kaldi(text)}"
        case said.DamagedModel(path, detail):
            return f"{path} is damaged: {detail}. Download or export it again."
        case said.BrokenPrototxt(path):
            return f"{path} is cut short, or its braces do not match. Download it again, or correct it."
        case said.TrainingPrototxt(path):
            return f"{path} declares no input; it looks like a training network. Give its deploy.prototxt."
        case said.UnreadableComponents(path, names):
            return (
                f"Model Optimizer cannot read the nnet1 component <{'>, <'.join(names)}> in {path}. Remove it with "
                "nnet-copy (--remove-first-components), and apply it to the features in your application."
            )
        case said.SpliceNotStreamable(where):
            place = "inside a <ParallelComponent>" if where == "nested" else "after the first, or after its LSTM"
            return (
                f"The network has a <Splice> {place}, so a frame at a time it would not give what Kaldi gives. Split "
                "it there with nnet-copy (--remove-first-components, --remove-last-components), and build each part."
            )
        case said.NoSuchTensor(name):
            return f"it has no tensor that matches the IR's {name}."
        case said.KaldiCannotCut():
            return "Kaldi cannot cut an nnet1 or nnet2 network by name."
    return None


def _curable(failure: said.OldFailure) -> TaskError | None:
    """`rules/advice` looks for the options that get past these."""
    match failure:
        case said.ConverterFailed(text):
            return _converter(text)
        case said.Misread(what, True):
            return UnreadableModel(f'Model Optimizer ignores {what}. Use converter = "ovc".')
        case said.Misread(what):
            error = UnreadableModel(f"The converter ignores {what}, so the blob would be wrong.")
            return error.of(vendors.quoted(what))
        case said.StringInput(tensor):
            return UnreadableModel(f"{tensor} is a string, which no target takes.").of([tensor])
        case said.ShapeUnstated(name):
            return NeedsShapes(f"The model does not state the shape of {name}.", key="mo_params")
        case said.TrainingGraph(path, inputs, outputs):
            unnamed = NeedsShapes(
                f"{path} is a training graph, so say which part to convert. Likely inputs: {', '.join(inputs)}. "
                f"Likely outputs: {', '.join(outputs)}."
            )
            unnamed.ends = inputs, outputs
            return unnamed
    return None


def _quantising(failure: said.OldFailure) -> TaskError | None:
    match failure:
        case said.NothingToIgnore(key, given, known):
            what = {"names": "is named", "patterns": "has a name that starts as", "types": "is of the type"}[key]
            message = f'No layer of the model {what} "{given}". {suggest(given, known)}'
            return TaskError(message, key=f"quantize.ignored_scope.{key}")
        case said.NoMetricToKeep():
            cause = "No metric has a value on the calibration samples, so there is no drop to limit"
            return TaskError(f"{cause}. Give more samples, or remove this key.", key="quantize.max_drop")
    return None


def error(failure: said.OldFailure) -> TaskError | None:
    if found := _options(failure):
        return TaskError(found[0], key=f"mo_params.{found[1]}".rstrip("."))
    return TaskError(message) if (message := _sources(failure)) else _curable(failure) or _quantising(failure)
