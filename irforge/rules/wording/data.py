"""Data that cannot be used."""

from irforge.base.errors import TaskError
from irforge.rules.wording import said

_FORMATS = {
    "numpy": "a NumPy file",
    "ark": "a Kaldi archive",
    "audio": "audio",
    "picture": "a picture",
    "coco": "COCO JSON",
    "xml": "XML",
    "voc": "VOC XML",
    "cvat": "CVAT XML",
    "pts": "a .pts file",
    "outline": "outlines",
}
_DATA, _EXPECTED, _STEPS = "validate.data", "validate.expected", "validate.preprocessing"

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
        case said.NoWaveform(tensor, shape):
            return (
                f"is sound, but {tensor} is {shape}, which is no waveform: it takes features, such as a spectrogram or "
                "MFCCs. Compute them as in training, and give them as a .npy."
            ), failure.key
        case said.UnknownDepth(tensor):
            return (
                f"has 16 bits, and nothing shows whether {tensor} takes 8 or 16. Say which, as in "
                f'inputs = [{{ name = "{tensor}", range = [0, 255] }}], or with [0, 65535].'
            ), failure.key
        case said.MixedRates(rate, other, other_rate):
            return f"is at {rate} Hz, and {other} at {other_rate} Hz. Give the model's as validate.sample_rate.", _DATA
        case said.NotNumbers(kind):
            return f"cannot be read as a NumPy file: it holds {kind}, not numbers. Save it again.", failure.key
    return None


def _unreadable(failure: said.UnreadableFile) -> str:
    cause = "OpenCV does not recognise it" if failure.error is None else failure.error or "it is cut short"
    cause = "it is a Git LFS pointer. Run `git lfs pull`" if failure.lfs_pointer else f"{cause}. Save it again"
    return f"{failure.path} cannot be read as {_FORMATS[failure.format]}: {cause}."


def _data(failure: said.OldFailure) -> Words | None:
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
            return "The data holds no sample to use. Add some; INT8 keeps one in five for calibration.", _DATA
        case said.AllCalibrate():
            return (
                "Every sample of the validation data also calibrates, so none is left to judge INT8 fairly. Give "
                "calibration other data, or remove it, and irforge keeps one sample in five for that."
            ), "calibration"
        case said.NoPictureInput("annotation"):
            return "This annotation needs an input that is a picture. Give that input's layout in inputs.", "inputs"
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


def error(failure: said.OldFailure) -> TaskError | None:
    found = _data(failure)
    return TaskError(found[0], key=found[1]) if found else None
