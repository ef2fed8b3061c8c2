"""What goes wrong in Accuracy Checker. The rule puts the configuration's name in front."""

from irforge.base.errors import TaskError, suggest
from irforge.rules.wording import said

_KEY = "validate.accuracy_checker"
_DISTRIBUTIONS = {"sklearn": "scikit-learn", "skimage": "scikit-image", "cv2": "opencv-python-headless"}


def _needs(component: str, package: str) -> str:
    name = _DISTRIBUTIONS.get(top := package.split(".")[0], top)
    return (
        f"{component} needs the package {name}, which Accuracy Checker's toolchain lacks. Run\n"
        f"pip install --target checker-packages --python-version 3.12 --only-binary :all: {name}\n"
        'and add packages = "checker-packages" to accuracy_checker.'
    )


def _misfit(tensor: str, given: list[int], shape: list[int], stated: bool) -> str:
    if stated:
        return f'the launcher gives "{tensor}" the shape {given}, but it has {shape}. Set mo_params.input_shape.'
    return (
        f'the data for "{tensor}" has the shape {given}, but the model takes {shape}. '
        "Check the preprocessing's sizes, and the input's layout."
    )


def cannot_hold(failure: said.CannotHold) -> str:
    return (
        f"its preprocessing gives {failure.tensor} values from {failure.lowest:.4g} to {failure.highest:.4g}, which "
        f"the artifact's {failure.type} cannot hold. Move the normalisation into mo_params.mean_values and "
        'scale_values, or give the target input_precision = "FP16".'
    )


def error(failure: said.OldFailure) -> TaskError | None:
    match failure:
        case said.UnknownComponent(role, name, known):
            return TaskError(f'Accuracy Checker has no {role.replace("_", " ")} "{name}". {suggest(name, known)}')
        case said.ComponentNeeds(component, package):
            return TaskError(_needs(component, package))
        case said.CheckerRefused(doing, text, sample):
            text = " ".join(text.split())[:600].rstrip(".")
            advice = "Check that sample and its annotation." if sample else "Correct the configuration or the data."
            return TaskError(f"Accuracy Checker failed while {doing}{f' {sample}' * bool(sample)}: {text}. {advice}")
        case said.DataMissing(path):
            advice = "Put the data set there, or set source to the folder that holds it."
            return TaskError(f"in/data/{path} does not exist. {advice}", key=f"{_KEY}.source")
        case said.DataIsNoText(path):
            return TaskError(f"in/data/{path} is not UTF-8 text. Save it as UTF-8.", key=f"{_KEY}.source")
        case said.ReadOutside(path):
            advice = "Move it below source, and name it by a relative path."
            return TaskError(f"the annotation names {path}, so a change to that file would go unseen. {advice}")
        case said.PickleRefused(name):
            advice = "Give the data set an annotation_conversion from its original files."
            return TaskError(f"a pickle among its files would call {name}, and only plain data is loaded. {advice}")
        case said.Inseparable():
            problem = "its samples are scored against one another, so none can be kept apart to calibrate INT8."
            return TaskError(f"{problem} Give calibration other data.", key="precisions")
        case said.NotRecorded(kind):
            return TaskError(f"its annotation holds a {kind}, which irforge cannot store. Please report the converter.")
        case said.CheckerMisfit(tensor, given, shape, stated):
            return TaskError(_misfit(tensor, given, shape, stated))
        case said.CheckerNamesNoTensor(side, name, known):
            return TaskError(f'the model has no {side} "{name}". {suggest(name, known)}')
    return None
