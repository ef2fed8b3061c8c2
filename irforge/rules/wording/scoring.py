"""Outputs that do not suit the adapter, the metrics or the annotation."""

from irforge.base.errors import TaskError
from irforge.rules.wording import said
from irforge.rules.wording.annotations import NEEDED


def _adapter(failure: said.OldFailure) -> str | None:
    match failure:
        case said.WhichOutput(names):
            return f"The adapter needs to be told which output to read, from: {', '.join(names)}."
        case said.AdapterMisfit(adapter, shapes):
            has = ", ".join(f"{name} {shape}" for name, shape in shapes.items())
            return f"The {adapter} adapter cannot read these outputs: {has}. Check its type and its options."
        case said.SsdRows(shape):
            return f"The ssd adapter reads rows of 7 values, and this output is {shape}."
        case said.WrongPredictions(metric, needs, given):
            return f"The metric {metric} needs {needs}, and the adapter gives {given}."
    return None


def _annotation(failure: said.OldFailure) -> str | None:
    match failure:
        case said.WrongAnnotation(metric, needs):
            return f"{metric} needs an annotation with {NEEDED[needs]}."
        case said.ClassOutOfRange(index, classes, labels):
            shifted = f"There are {labels} labels: look for a header or a background among them."
            advice = shifted if labels and labels > classes else "Count from 0."
            return f"The annotation has class {index}, and the model has {classes}. {advice}"
        case said.ClassCount(implied, classes):
            return (
                f"The annotation has {implied} classes, and the model has {classes}, so their order cannot number "
                "them. List the model's classes in a labels file."
            )
        case said.MaskOutOfRange(index, classes):
            return (
                f"A mask has the value {index}, and the model has {classes} classes. Save the masks as PNG, with "
                f"classes from 0; or give ignore_label = {index} if such pixels are not to count."
            )
        case said.PointCount("annotation", given, needed):
            return f"The model gives {given} keypoints, and the annotation has {needed}. Check the adapter's options."
        case said.PointCount("sigmas", given, needed):
            return f"The model gives {given} keypoints, and oks has {needed} sigmas. Give sigmas: one, or one for each."
        case said.PointCount(_, given, needed):
            return f"normalize names point {needed - 1}, and the model gives {given}. Count from 0."
        case said.TruthMisfit(metric, shape, truth):
            return f"{metric} cannot compare {shape} with {truth}."
    return None


def error(failure: said.OldFailure) -> TaskError | None:
    if message := _adapter(failure):
        return TaskError(message, key="adapter")
    return TaskError(message, key="validate.annotation") if (message := _annotation(failure)) else None
