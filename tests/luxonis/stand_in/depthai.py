"""Stands in for DepthAI 3 and a camera, with the emulator behind it. It logs its calls to $CAMERA_LOG."""

import enum
import os
import types

import numpy as np

import irforge

Platform = enum.Enum("Platform", "RVC2 RVC4")
TensorInfo = types.SimpleNamespace(
    DataType=types.SimpleNamespace(U8F="uint8", FP16="float16", FP32="float32", INT="int32")
)
MessageQueue = types.SimpleNamespace(QueueException=type("QueueException", (Exception,), {}))
DeviceInfo = str


def _log(text):
    with open(os.environ["CAMERA_LOG"], "a") as file:
        print(text, file=file)


class Device:
    def __init__(self, name):
        _log(f"open {name}")
        if name == "busy":
            raise RuntimeError("Failed to connect to device, error message: X_LINK_DEVICE_ALREADY_IN_USE")
        self.name = name

    def getPlatform(self):
        return Platform.RVC4 if self.name == "oak4" else Platform.RVC2

    def close(self):
        _log("close")


class NNData(dict):
    def addTensor(self, name, array, kind):
        assert array.dtype == kind
        self[name] = array.reshape(-1)

    def getTensor(self, name):
        return self[name].astype(np.float32)


class NeuralNetwork:
    def __init__(self, device):
        self.input = self.out = self
        self.faulty = device.name == "faulty"

    def setBlobPath(self, path):
        self.blob = irforge.Blob(path)

    def setNumInferenceThreads(self, count):
        assert count * self.blob.inspect()["shaves"] <= 16

    def createInputQueue(self):
        return self

    createOutputQueue = createInputQueue

    def send(self, message):
        self.result = NNData({name: own * (0.8 if self.faulty else 1) for name, own in self.blob.run(message).items()})

    def get(self, patience):
        return self.result


node = types.SimpleNamespace(NeuralNetwork=NeuralNetwork)


class Pipeline:
    def __init__(self, device):
        self.device = device

    def create(self, kind):
        return kind(self.device)

    def start(self):
        _log("start")
