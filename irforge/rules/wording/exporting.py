"""Failures to load a source in its own framework, or to export it from there."""

from irforge.base.errors import TaskError, UnreadableModel
from irforge.rules.wording import said, vendors

_FROM_KERAS = (
    "Where its code is, write it with model.export(folder), or tf.saved_model.save in Keras 2, and add that folder."
)
_WITH_TORCH = "save it with torch.export.save, and add the .pt2."
_NEEDS_CODE = {
    "lambda": f'The layer "{{}}" is a Lambda, whose Python irforge does not run. {_FROM_KERAS}',
    "class": f"The model uses {{}}, a class that Keras does not define. {_FROM_KERAS}",
    "function": f"The model uses {{}}, a function that Keras does not define. {_FROM_KERAS}",
    "repository": "transformers does not define {}, and irforge never runs a repository's own code. If you trust it, "
    f"load the model yourself, {_WITH_TORCH}",
}
_UNSUPPORTED = {
    "generates": "{} decodes step by step, which one blob cannot do. Take its encoder or its decoder alone,",
    "input": "The model takes {}, and irforge can make up inputs only for pictures, tokens or sound. Load it yourself,",
    "module": "irforge does not have the sentence-transformers module {}. Load the model yourself,",
}
_BY_HAND = "Run the zoo's omz_converter, and give the file that it makes as onnx_model or tf_model."


def _shape(sizes: list[int]) -> str:
    return str(sizes).replace("-1", "?")


def error(failure: said.OldFailure) -> TaskError | None:
    match failure:
        case said.ZooCodeNeeds(package):
            return TaskError(f"The zoo's code for this model needs the package {package}. {_BY_HAND}", key="omz_model")
        case said.ZooCodeFailed(text):
            return TaskError(f"The zoo's code for this model failed: {text[:500]}\n{_BY_HAND}", key="omz_model")
        case said.NotLoaded(text, library, path):
            return TaskError(
                f"{library} cannot load {path}: {vendors.gist(text, 2)}\nThe file may be damaged, or from a later "
                "version. Save it again, or export the model to ONNX."
            )
        case said.NotExported(text, library):
            return UnreadableModel(f"{library} cannot turn the model into a graph: {vendors.gist(text, 2)}")
        case said.ExportedInTraining(layer):
            return TaskError(
                f'The model was exported in training mode: "{layer}" still drops values, or normalises by the batch. '
                "Call model.eval() before you export it."
            )
        case said.KeepsState():
            return TaskError(
                "The model changes its own attributes as it runs, which a blob cannot. Export it with that state as an "
                "input and an output, and list the input as an LSTM_INPUT."
            )
        case said.NestedInput(tensor, kind):
            return TaskError(
                f"The model takes {tensor} as {kind}, and a blob takes only tensors. torch.export makes an input of "
                f"each: export the model with it, {_WITH_TORCH}"
            )
        case said.NeverBuilt(path):
            return TaskError(
                f"{path} was saved before it had an input, so it has no weights. Start the model with keras.Input, or "
                "call it once, and save it again."
            )
        case said.NotForHdf5(text, path):
            return TaskError(
                f"Keras 3 cannot load {path}: {vendors.gist(text, 1)}\nIt cannot read back from HDF5 a model that has "
                'operations between its layers, such as x + 3. Write it with model.save("model.keras").'
            )
        case said.ExportedForShape(tensor, shape, asked):
            return TaskError(
                f"{tensor} was exported as {_shape(shape)}, and cannot be {_shape(asked)}. Remove that option, or "
                "export the model again with that shape or with dynamic_shapes.",
                key="mo_params",
            )
        case said.NeedsCode(what, name):
            return TaskError(_NEEDS_CODE[what].format(name))
        case said.OnlyWeights(path):
            return TaskError(
                f"{path} has weights and no model. Load them into the model, and write it with model.save."
            )
        case said.WeightsAbsent(architecture, names):
            return TaskError(
                f"The safetensors lack weights that {architecture} needs, such as {names[0]}. Check that config.json "
                "goes with them."
            )
        case said.HubUnsupported(what, name):
            return TaskError(f"{_UNSUPPORTED[what].format(name)} {_WITH_TORCH}")
    return None
