"""Data, annotations and labels that cannot be used."""

from irforge.base import contracts as said
from irforge.base.errors import TaskError

_FORMATS = {
    "numpy": "a NumPy file",
    "ark": "a Kaldi archive",
    "wav": "PCM audio",
    "picture": "a picture",
    "coco": "COCO JSON",
    "voc": "VOC XML",
}
_DATA, _ANNOTATION, _EXPECTED = "validate.data", "validate.annotation", "validate.expected"
_STEPS = "validate.preprocessing"
_LINES = {
    "repeated index": ("class {} is listed twice, or is too large. Correct it.", "labels"),
    "no index": ('"{}" has no class index, but other lines do. Add or remove it.', "labels"),
    "unknown class": ('"{}" is neither a class index nor a name in labels. Correct it.', _ANNOTATION),
    "two classes": ("{} has two different classes. Keep one.", _ANNOTATION),
}

Words = tuple[str, str | None]
"""A message, and the manifest key to blame."""


def _sample(failure: said.BadSample) -> Words | None:
    """The end of a sentence about its file."""
    match failure:
        case said.PictureMisfit([height, width, channels], tensor, layout, shape):
            return (
                f"is {width}x{height} with {channels} channels, but {tensor} takes {layout} {shape}. "
                'Add a step such as { type = "resize" } to validate.preprocessing, or set allow_reshape_input.'
            ), _DATA
        case said.ArrayMisfit(given, tensor, shape):
            return (
                f"has samples of shape {given}, but {tensor} is {shape}. "
                "The first axis of a file counts samples, and each must have that shape, with or without its batch."
            ), failure.key
        case said.CropTooLarge(wanted, size):
            sizes = f"to {wanted[1]}x{wanted[0]}, as it is {size[1]}x{size[0]}"
            return f"cannot be cropped {sizes}. Resize it first.", _STEPS
        case said.NormalizationMisfit(channels, values):
            return f"has {channels} channels, but normalization has {values} values. Correct them.", _STEPS
        case said.ChangingIvectors(utterance):
            return f"has i-vectors that change within {utterance}. Give one for each utterance.", failure.key
        case said.DynamicWindow(tensor):
            return f"is cut into windows of the size of {tensor}, which is dynamic. Give its shape.", failure.key
        case said.NotNumbers(kind):
            return f"cannot be read as a NumPy file: it holds {kind}, not numbers. Save it again.", failure.key
    return None


def _unreadable(failure: said.UnreadableFile) -> str:
    cause = "OpenCV does not recognise it" if failure.error is None else failure.error or "it is cut short"
    cause = "it is a Git LFS pointer. Run `git lfs pull`" if failure.lfs_pointer else f"{cause}. Save it again"
    return f"{failure.path} cannot be read as {_FORMATS[failure.format]}: {cause}."


def _data(failure: said.Failure) -> Words | None:
    match failure:
        case said.BadSample() if found := _sample(failure):
            return f"{failure.path} {found[0]}", found[1]
        case said.UnreadableFile():
            return _unreadable(failure), failure.key
        case said.NothingForInput(tensor):
            return (
                f"The data has nothing for the input {tensor}. Name an array of a .npz after it, or give it a `value` "
                "in inputs: a regular expression for its files, or a constant with type CONST_INPUT."
            ), _DATA
        case said.UnequalInputs(one, other):
            return f"The data for {one} and for {other} differ in number or order. Give both the same samples.", _DATA
        case said.NoSamples():
            return "The data holds no sample to use. Add some; INT8 keeps every fifth for calibration.", _DATA
        case said.NoPictureInput():
            return "An IMAGE_INFO input needs another input that is a picture.", "inputs"
        case said.BadConstant(tensor, shape):
            return f"The value of {tensor} is not {shape} numbers. Correct it.", "inputs"
        case said.ExpectedUnnamed(path, array, outputs):
            what = f'has an array "{array}"' if array else "does not say which output it is for"
            return f"{path} {what}. Name each after one of the outputs: {', '.join(outputs)}.", _EXPECTED
        case said.ExpectedCount():
            return "expected and data have different numbers of samples. Give one for each.", _EXPECTED
    return None


def _annotations(failure: said.Failure) -> Words | None:
    match failure:
        case said.UnknownVocClass(path, name):
            return f'{path} has the class "{name}". List the classes, in order, in the labels file.', _ANNOTATION
        case said.AnnotationCount(path, None):
            return f"{path} has more entries than the data has samples. Give one for each.", _ANNOTATION
        case said.AnnotationCount(path, entries):
            return f"{path} has {entries} entries, and the data has more. Give one for each.", _ANNOTATION
        case said.AnnotatedButAbsent(path, first, count):
            more = f" and {count - 1} more" if count > 1 else ""
            return f"{path} names {first}{more}, which the data does not have. Correct either.", _ANNOTATION
        case said.NotUtf8(path, key):
            return f"{path} is not UTF-8 text. Save it as UTF-8.", key
        case said.NoLabels(path):
            return f"{path} has no labels. Write one on each line.", "labels"
        case said.NoClasses(path):
            return f'{path} has no line of the form "<file> <class index>".', _ANNOTATION
        case said.BadLine(path, line, problem, text):
            return f"{path}:{line}: {_LINES[problem][0].format(text)}", _LINES[problem][1]
    return None


def error(failure: said.Failure) -> TaskError | None:
    found = _data(failure) or _annotations(failure)
    return TaskError(found[0], key=found[1]) if found else None
