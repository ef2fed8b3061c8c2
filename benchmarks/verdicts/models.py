"""The models, each set up as its user would: what is built in, its data, and what counts as its prediction."""

import tomllib
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from benchmarks.verdicts import data, detectors, predictions
from tests import corpus_models

LEFT_OUT = {
    "blob/*": "compiled already, with no source to compare and no IR to plant in",
    "caffe/faster-rcnn-zf-prototxt-only": "has no weights",
    "kaldi/phonvoc-feature-transform-nnet1": "has no weights to plant a fault in, and no prediction",
}
# Each of its blobs takes the compiler over a minute, and as long again to name the layers after a failure.
SLOW_ON_MYRIAD = {"gtcrn"}
QUANTISED_ALREADY = {"resnet8-int8", "person-detect"}
HARMED_BY_FP16 = {"fastestdet"}
"""With its weights rounded to FP16, and nothing else changed, its box values move by a tenth of their range."""
_ENTRIES = corpus_models.TEN | corpus_models.OTHERS | corpus_models.REPAIRED | corpus_models.RECENT
_ENTRIES |= {
    "samplenet-ir": 'model = "c/ir/samplenet-cifar10/SampLeNet.xml"',
    "resnet8-int8": 'tflite_model = "c/tflite/resnet8-int8/resnet8_int8.tflite"\nconverter = "ovc"',
    "resnet8-keras": 'keras_model = "c/keras/resnet8/resnet8.h5"',
    "person-detect": 'tflite_model = "c/tflite/person-detect-int8/person_detect.tflite"',
    "selfie": 'tflite_model = "c/tflite/selfie-segmentation/selfie_segmentation_landscape.tflite"',
    "blazeface": 'tflite_model = "c/tflite/blazeface-sparse/face_detection_full_range_sparse.tflite"',
    "argmax-map": 'onnx_model = "faults/verdicts/argmax-map.onnx"',
}
_NORMALISATION = corpus_models.NORMALISATION | {
    **dict.fromkeys(("saved", "fsrcnn-text", "fsrcnn-meta", "selfie"), ([0], [255])),
    "samplenet-ir": corpus_models.CIFAR,
    **dict.fromkeys(("argmax-map", "blazeface"), ([127.5], [127.5])),
}
_SHAPES = {
    "saved": "[1,32,32,3]",
    **dict.fromkeys(("resnet8-int8", "resnet8-keras"), "[1,32,32,3]"),
    "ultraface-lite": "[1,240,320,3]",
    "fsrcnn-text": "[1,40,40,1]",  # At fsrcnn's size the two have one IR, and could not have different faults.
}


class Model(NamedTuple):
    name: str
    table: dict[str, Any]
    """Its entry in the manifest, without data."""
    samples: Callable[[], np.ndarray]
    rule: predictions.Rule
    state: dict[str, str]
    """The output that feeds each input of state."""


def _alike(
    names: str,
    samples: Callable[[], np.ndarray],
    rule: predictions.Rule,
    *,
    rgb: bool = False,
    state: dict[str, str] | None = None,
) -> Iterator[Model]:
    for name in names.split():
        table = tomllib.loads(corpus_models.manifest({name: _ENTRIES[name]}))["models"][name]
        table.pop("validate", None)
        params = table.setdefault("mo_params", {})
        mean, scale = _NORMALISATION.get(name, ([0], [1]))
        params |= {"mean_values": mean} if any(mean) else {}
        params |= {"scale_values": scale} if scale != [1] else {}
        params |= {"input_shape": _SHAPES[name]} if name in _SHAPES else {}
        if rgb:
            table["mo_flags"] = ["reverse_input_channels"]
        if state:
            table["inputs"] = [{"name": fed, "type": "LSTM_INPUT", "value": source} for fed, source in state.items()]
        yield Model(name, table, samples, rule, state or {})


def _small() -> np.ndarray:
    return data.photographs(24, 32, 32)


def _scenes() -> np.ndarray:
    return data.photographs(6, 240, 320)


def _transposed(side: int) -> Callable[[], np.ndarray]:
    """MTCNN was trained in MATLAB."""
    return lambda: data.windows(side).swapaxes(2, 3)


def _luma(side: int) -> Callable[[], np.ndarray]:
    return lambda: data.channels_last(data.photographs(6, side, side, grey=True))


_PROBABILITIES, _LOGITS = predictions.classes(), predictions.classes(predictions.softmax)
_ULTRAFACE = predictions.detections(detectors.ultraface, 0.7)
_BLAZEFACE = predictions.detections(detectors.blazeface, 0.6)
_STEPS = predictions.classes(lambda steps: (steps.astype(int) + 128) / 256)
CLASSIFYING = (_PROBABILITIES, _LOGITS, _STEPS)
_CACHES = {name: f"{name}_out" for name in ("conv_cache", "tra_cache", "inter_cache")}
MODELS = [
    *_alike("lenet", lambda: data.digits(24), _PROBABILITIES),
    *_alike("mnist", lambda: data.digits(24), _LOGITS),
    *_alike("samplenet samplenet-mxnet samplenet-onnx samplenet-tf samplenet-ir", _small, _LOGITS, rgb=True),
    *_alike("saved", lambda: data.channels_last(_small()), _LOGITS, rgb=True),
    *_alike("resnet8-int8", lambda: data.signed_rgb(_small()), _STEPS),
    *_alike("resnet8-keras", lambda: data.channels_last(_small()), _PROBABILITIES, rgb=True),
    *_alike("person-detect", lambda: data.signed_rgb(data.photographs(12, 96, 96, grey=True)), _STEPS),
    *_alike("selfie", lambda: data.channels_last(data.photographs(6, 144, 256)), predictions.masks, rgb=True),
    *_alike("blazeface", lambda: data.channels_last(data.photographs(6, 192, 192)), _BLAZEFACE, rgb=True),
    *_alike("kws-dnn kws-lstm", data.cepstra, _PROBABILITIES),
    *_alike("pnet", _transposed(12), predictions.detections(detectors.mtcnn, 0.6), rgb=True),
    *_alike("rnet", _transposed(24), predictions.detections(detectors.mtcnn, 0.7), rgb=True),
    *_alike("rnet-mxnet", lambda: data.windows(24), predictions.detections(detectors.mtcnn, 0.7)),
    *_alike("ultraface-slim", _scenes, _ULTRAFACE, rgb=True),
    *_alike("ultraface-lite", lambda: data.channels_last(_scenes()), _ULTRAFACE, rgb=True),
    *_alike("ultraface-rfb", _scenes, predictions.detections(detectors.ultraface_decoded, 0.7), rgb=True),
    *_alike("yunet", lambda: data.photographs(6, 224, 224), predictions.detections(detectors.yunet, 0.6)),
    *_alike("fastestdet", lambda: data.photographs(6, 352, 352), predictions.detections(detectors.fastestdet, 0.65)),
    *_alike("lffd", _scenes, predictions.detections(detectors.lffd, 0.5)),
    *_alike("landmark", lambda: data.standardised(data.faces(12, 39, grey=True)), predictions.landmarks),
    *_alike("espcn", _luma(64), predictions.pictures),
    *_alike("fsrcnn fsrcnn-meta", _luma(32), predictions.pictures),
    *_alike("fsrcnn-text", _luma(40), predictions.pictures),
    *_alike("argmax-map", lambda: data.photographs(6, 64, 64), predictions.label_maps),
    *_alike("silero silero-branching", data.speech, predictions.speech, state={"state": "stateN"}),
    *_alike("gtcrn", lambda: data.spectra(16), predictions.signals, state=_CACHES),
    *_alike("pitch", lambda: data.features("idlak-en-pitch-nnet1"), predictions.signals),
    *_alike("duration", lambda: data.features("idlak-en-dur-nnet1"), predictions.signals),
]
