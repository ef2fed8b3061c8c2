# /// script
# requires-python = "==3.10.*"
# dependencies = [
#     "mxnet==1.9.1", "numpy==1.23.5", "onnx==1.16.2", "openvino-dev==2024.4.0", "protobuf==3.20.3",
#     "scikit-learn==1.5.2", "tensorflow-cpu==2.17.1",
# ]
# ///
"""Trains the example models on scikit-learn's digits and writes one in each framework's format: `uv run make.py`.

The data is the test part of "Optical Recognition of Handwritten Digits" (E. Alpaydin and C. Kaynak, 1998, UCI
Machine Learning Repository, CC BY 4.0), with its authors' labels. Pixels are rescaled from 0..16 to 0..255.
"""

import shutil
import struct
import sys
from pathlib import Path

sys.modules["openvino_telemetry"] = None  # Importing openvino must send nothing.

import mxnet as mx
import numpy as np
import onnx
import tensorflow as tf
from google.protobuf import text_format
from onnx import helper, numpy_helper
from openvino.tools.mo.front.caffe.proto import caffe_pb2
from sklearn.datasets import load_digits

HERE = Path(__file__).parent
HELD_OUT = 300
MEAN = SCALE = 127.5


def train(layers: list, images: np.ndarray, classes: np.ndarray) -> list[np.ndarray]:
    model = tf.keras.Sequential([tf.keras.Input(images.shape[1:]), *layers])
    model.compile(tf.keras.optimizers.Adam(0.01), tf.keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    model.fit((images - MEAN) / SCALE, classes, epochs=30, verbose=0)
    return model.get_weights()


def train_cnn(images: np.ndarray, classes: np.ndarray, seed: int, *, planar: bool = True) -> list[np.ndarray]:
    """Kernel, bias, dense weights and dense bias; with `planar`, in the order that NCHW frameworks keep them."""
    tf.keras.utils.set_random_seed(seed)
    layers = tf.keras.layers
    stack = [layers.Conv2D(12, 3, activation="relu"), layers.MaxPool2D(), layers.Flatten(), layers.Dense(10)]
    kernel, bias, dense, offset = train(stack, images[..., None], classes)
    if planar:
        kernel, dense = kernel.transpose(3, 2, 0, 1), dense.reshape(3, 3, 12, 10).transpose(3, 2, 0, 1).reshape(10, -1)
    return [kernel, bias, dense, offset]


PROTOTXT = """name: "digits"
layer { name: "image" type: "Input" top: "image" input_param { shape { dim: 1 dim: 1 dim: 8 dim: 8 } } }
layer { name: "conv" type: "Convolution" bottom: "image" top: "conv"
        convolution_param { num_output: 12 kernel_size: 3 } }
layer { name: "relu" type: "ReLU" bottom: "conv" top: "conv" }
layer { name: "pool" type: "Pooling" bottom: "conv" top: "pool" pooling_param { pool: MAX kernel_size: 2 stride: 2 } }
layer { name: "dense" type: "InnerProduct" bottom: "pool" top: "dense" inner_product_param { num_output: 10 } }
layer { name: "prob" type: "Softmax" bottom: "dense" top: "prob" }
"""


def write_caffe(weights: list[np.ndarray]) -> None:
    net = text_format.Parse(PROTOTXT, caffe_pb2.NetParameter())
    for index, array in zip((1, 1, 4, 4), weights, strict=True):
        net.layer[index].blobs.add(data=array.ravel()).shape.dim.extend(array.shape)
    (HERE / "digits.prototxt").write_text(PROTOTXT)
    (HERE / "digits.caffemodel").write_bytes(net.SerializeToString())


def write_onnx(weights: list[np.ndarray]) -> None:
    nodes = [
        helper.make_node("Conv", ["image", "kernel", "bias"], ["conv"], "conv"),
        helper.make_node("Relu", ["conv"], ["relu"], "relu"),
        helper.make_node("MaxPool", ["relu"], ["pool"], "pool", kernel_shape=[2, 2], strides=[2, 2]),
        helper.make_node("Flatten", ["pool"], ["flat"], "flat"),
        helper.make_node("Gemm", ["flat", "weights", "offset"], ["dense"], "dense", transB=1),
        helper.make_node("Softmax", ["dense"], ["prob"], "prob"),
    ]
    ports = [
        helper.make_tensor_value_info(n, onnx.TensorProto.FLOAT, s)
        for n, s in (("image", [1, 1, 8, 8]), ("prob", [1, 10]))
    ]
    tensors = map(numpy_helper.from_array, weights, ("kernel", "bias", "weights", "offset"))
    graph = helper.make_graph(nodes, "digits", ports[:1], ports[1:], list(tensors))
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=7), HERE / "digits.onnx")


def write_mxnet(weights: list[np.ndarray]) -> None:
    net = mx.sym.Convolution(mx.sym.Variable("data"), kernel=(3, 3), num_filter=12, name="conv")
    net = mx.sym.Activation(net, act_type="relu", name="relu")
    net = mx.sym.Pooling(net, kernel=(2, 2), stride=(2, 2), pool_type="max", name="pool")
    net = mx.sym.softmax(mx.sym.FullyConnected(net, num_hidden=10, name="dense"), axis=1, name="prob")
    names = ("conv_weight", "conv_bias", "dense_weight", "dense_bias")
    mx.model.save_checkpoint(str(HERE / "digits"), 0, net, dict(zip(names, map(mx.nd.array, weights), strict=True)), {})


def write_tensorflow(weights: list[np.ndarray]) -> None:
    kernel, bias, dense, offset = weights
    with tf.Graph().as_default() as graph:
        image = tf.compat.v1.placeholder(tf.float32, [1, 8, 8, 1], "image")
        net = tf.nn.relu(tf.nn.bias_add(tf.nn.conv2d(image, kernel, 1, "VALID"), bias, name="conv"), "relu")
        net = tf.reshape(tf.nn.max_pool2d(net, 2, 2, "VALID", name="pool"), [1, -1], "flat")
        tf.nn.softmax(tf.nn.bias_add(net @ dense, offset, name="dense"), name="prob")
    (HERE / "digits.pb").write_bytes(graph.as_graph_def().SerializeToString())


def write_kaldi(images: np.ndarray, classes: np.ndarray) -> None:
    """An nnet1 network in Kaldi's binary form."""
    tf.keras.utils.set_random_seed(5)
    layers = [tf.keras.layers.Dense(32, activation="sigmoid"), tf.keras.layers.Dense(10)]
    first, first_bias, second, second_bias = train(layers, images.reshape(-1, 64), classes)

    def sizes(*counts: int) -> bytes:
        return b"".join(struct.pack("<bi", 4, count) for count in counts)

    def layer(matrix: np.ndarray, bias: np.ndarray, activation: bytes) -> bytes:
        affine = b"<AffineTransform> " + sizes(*matrix.T.shape) + b"FM " + sizes(*matrix.T.shape) + matrix.T.tobytes()
        parts = [affine + b"FV " + sizes(len(bias)) + bias.tobytes(), activation + sizes(len(bias), len(bias))]
        return b"".join(part + b"<!EndOfComponent> " for part in parts)

    body = layer(first, first_bias, b"<Sigmoid> ") + layer(second, second_bias, b"<Softmax> ")
    (HERE / "digits.nnet").write_bytes(b"\0B<Nnet> " + body + b"</Nnet> ")


def main() -> None:
    digits = load_digits()
    order = np.random.RandomState(0).permutation(len(digits.target))
    images, classes = np.rint(digits.images[order] * 255 / 16).astype(np.uint8), digits.target[order].astype(np.uint8)
    np.save(HERE / "digits-images.npy", images[:HELD_OUT, None])
    np.save(HERE / "digits-classes.npy", classes[:HELD_OUT])
    (HERE / "digits-labels.txt").write_text("zero one two three four five six seven eight nine ".replace(" ", "\n"))
    picture = np.kron(images[classes.tolist().index(7)], np.ones((8, 8), np.uint8))
    (HERE / "seven.png").write_bytes(tf.io.encode_png(picture[..., None]).numpy())
    images, classes = images[HELD_OUT:].astype(np.float32), classes[HELD_OUT:]
    write_caffe(train_cnn(images, classes, 1))
    write_onnx(train_cnn(images, classes, 2))
    write_mxnet(train_cnn(images, classes, 3))
    write_tensorflow(train_cnn(images, classes, 4, planar=False))
    write_kaldi(images, classes)
    for name in ("digits.onnx", "digits-images.npy", "digits-classes.npy", "digits-labels.txt"):
        shutil.copy(HERE / name, HERE.parent / "irforge" / "starter")


if __name__ == "__main__":
    main()
