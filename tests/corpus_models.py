"""Manifest entries for the corpus, which a project links as `c`."""


def _caffe(folder, prototxt, weights, params=""):
    return f'caffe_model = "c/caffe/{folder}/{prototxt}"\ncaffe_weights = "c/caffe/{folder}/{weights}"\n{params}'


def _shape(text, scale=None):
    """`scale` is for a model that was trained on values from 0 to 1, and overflows on raw pixels."""
    return f'\nmo_params = {{ input_shape = "{text}"{f", scale_values = [{scale}]" if scale else ""} }}'


# Each with the stages of its blob from Model Optimizer 2021.4, at 6 shaves with U8 input.
TEN = {
    "lenet": (_caffe("lenet-mnist", "lenet.prototxt", "lenet_iter_10000.caffemodel", _shape("[1,1,28,28]", 256)), 13),
    "ultraface-slim": (_caffe("ultraface-slim-320", "slim-320.prototxt", "slim-320.caffemodel"), 115),
    "samplenet-mxnet": (
        'mxnet_weights = "c/mxnet/samplenet-cifar10/samplenet-0000.params"' + _shape("[1,3,32,32]"),
        16,
    ),
    "rnet-mxnet": ('mxnet_weights = "c/mxnet/mtcnn-rnet/det2-0001.params"' + _shape("[1,3,24,24]", 128), 18),
    "mnist": ('onnx_model = "c/onnx/mnist-8/model.onnx"', 8),
    "ultraface-rfb": ('onnx_model = "c/onnx/ultraface-rfb-320/version-RFB-320.onnx"', 141),
    "samplenet-tf": ('tf_model = "c/tf/samplenet-cifar10-frozen/samplenet.pb"', 22),
    "espcn": ('tf_model = "c/tf/espcn-x2-frozen/ESPCN_x2.pb"' + _shape("[1,64,64,1]", 255), 12),
    "pitch": ('kaldi_model = "c/kaldi/idlak-en-pitch-nnet1/final.nnet"', 10),
    "duration": ('kaldi_model = "c/kaldi/idlak-en-dur-nnet1/final.nnet"', 16),
}
SAMPLENET = _caffe("samplenet-cifar10", "SampLeNet.prototxt", "SampLeNet.caffemodel")
META = 'tf_meta = "c/tf/fsrcnn-small-x2-meta/fsrcnn_ckpt.meta"'
# The others that stock Model Optimizer converts.
OTHERS = {
    "pnet": _caffe("mtcnn-pnet", "det1.prototxt", "det1.caffemodel"),
    "rnet": _caffe("mtcnn-rnet", "det2.prototxt", "det2.caffemodel"),
    "samplenet": SAMPLENET,
    "samplenet-onnx": 'onnx_model = "c/onnx/samplenet-cifar10/samplenet.onnx"',
    "saved": 'tf_model = "c/tf/samplenet-savedmodel/saved_model.pb"',
    "fsrcnn": 'tf_model = "c/tf/fsrcnn-small-x2-frozen/FSRCNN-small_x2.pb"' + _shape("[1,32,32,1]"),
    "fsrcnn-text": 'tf_model = "c/tf/fsrcnn-small-x2-frozen/generated/FSRCNN-small_x2.pbtxt"' + _shape("[1,32,32,1]"),
    "fsrcnn-meta": META + '\nmo_params = { input = "IteratorGetNext:0[1,32,32,1]", output = "NHWC_output" }',
    "kws-dnn": 'tf_model = "c/tf/kws-dnn-s-frozen/DNN_S.pb"\nmo_params.input = "Mfcc:0[1,25,10]"',
    "kws-lstm": 'tf_model = "c/tf/kws-lstm-s-frozen/LSTM_S.pb"\nmo_params.input = "Mfcc:0[1,25,10]"',
    "ultraface-lite": 'tflite_model = "c/tflite/ultraface-slim-320/version-slim-320_without_postprocessing.tflite"',
    "silero": """onnx_model = "c/onnx/silero-vad-openvino/silero_vad_openvino_16k.onnx"
inputs = [{ name = "state", type = "LSTM_INPUT", value = "stateN" }]
validate = { data = "c/data/speech-commands", hop = 512 }""",
}
LFFD = "c/mxnet/lffd-plate-small"
# Those that it does not.
REPAIRED = {
    "landmark": _caffe("deep-landmark-1F", "1_F.prototxt", "1_F.caffemodel"),
    "lffd": f"""mxnet_weights = "{LFFD}/train_64_512_16L_3scales_v1_small_iter_1000000.params"
mo_params.input_symbol = "{LFFD}/symbol_64_512_16L_3scales_v1_small_deploy.json"
mo_params.input_shape = [1, 3, 240, 320]""",
    "silero-branching": """onnx_model = "c/onnx/silero-vad/silero_vad_16k_op15.onnx"
mo_params.input = ["input[1,576]", "state[2,1,128]", "sr->16000"]""",
}
# Those that the benchmarks add.
RECENT = {
    "yunet": 'onnx_model = "c/onnx/yunet-n/yunet_n_dynamic.onnx"' + _shape("[1,3,224,224]"),
    "fastestdet": 'onnx_model = "c/onnx/fastestdet/FastestDet.onnx"',
    "gtcrn": 'onnx_model = "c/onnx/gtcrn/gtcrn_simple.onnx"',
}
# The mean and scale that each was trained with, for pixels from 0 to 255.
CIFAR = ([125.307, 122.961, 113.8575], [51.5865, 50.847, 51.255])
NORMALISATION = {
    **dict.fromkeys(("ultraface-slim", "ultraface-rfb", "ultraface-lite"), ([127], [128])),
    **dict.fromkeys(("rnet-mxnet", "rnet", "pnet"), ([127.5], [128])),
    **dict.fromkeys(("espcn", "fsrcnn", "fastestdet"), ([0], [255])),
    **dict.fromkeys(("mnist", "yunet", "lffd"), ([0], [1])),
    **dict.fromkeys(("samplenet", "samplenet-mxnet", "samplenet-onnx", "samplenet-tf"), CIFAR),
    "lenet": ([0], [256]),
}


def manifest(models):
    return "\n".join(
        f"[models.{name}]\n{entry[0] if isinstance(entry, tuple) else entry}\n" for name, entry in models.items()
    )
