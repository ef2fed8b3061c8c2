"""Runs a blob on an OAK camera, through DepthAI 3. It opens the camera that it is given, and looks for no other."""

import datetime
import os

from ....contracts import gist
from ..failures import camera_failed

os.environ.setdefault("DEPTHAI_TELEMETRY", "0")
os.environ.setdefault("DEPTHAI_DISABLE_CRASHDUMP_COLLECTION", "1")

import numpy as np

from ....contracts import Interface, Ports, Unavailable
from ....runtime import streams
from ....runtime.streams import Feed
from ... import feeding, running
from ..contracts import CAMERA_RUN, CameraRun

_TYPES = {"U8": "U8F", "FP16": "FP16", "FP32": "FP32", "I32": "INT"}
_PATIENCE = datetime.timedelta(seconds=120)


class Session:
    def __init__(self, camera: str, tensors: Ports) -> None:
        import depthai  # Not before the worker forks, as it starts threads.

        self._dai, self._camera, self._tensors = depthai, camera, tensors
        try:
            self._device = depthai.Device(depthai.DeviceInfo(camera))
        except RuntimeError as error:
            raise Unavailable(
                f"The camera {camera} cannot be opened. Check its cable or address and your udev rules, and close any "
                f"program that is using it. DepthAI said: {gist(error, 1)}"
            ) from error
        if (platform := self._device.getPlatform()) != depthai.Platform.RVC2:
            self.close()
            raise Unavailable(
                f"The camera {camera} has an {platform.name} chip, and blobs run only on RVC2. Name another."
            )
        try:
            self._pipeline = depthai.Pipeline(self._device)
            network = self._pipeline.create(depthai.node.NeuralNetwork)
            network.setBlobPath("in/model.blob")
            network.setNumInferenceThreads(1)  # Each thread needs the blob's shaves for itself.
            self._inputs, self._outputs = network.input.createInputQueue(), network.out.createOutputQueue()
            self._pipeline.start()
        except RuntimeError as error:
            raise camera_failed(camera, error) from error

    def close(self) -> None:
        self._device.close()

    def infer(self, feed: Feed) -> Feed:
        message = self._dai.NNData()
        for tensor in self._tensors["inputs"]:
            kind = getattr(self._dai.TensorInfo.DataType, _TYPES[tensor["precision"]])
            message.addTensor(tensor["name"], feeding.pack(tensor, feed[tensor["name"]]), kind)
        try:
            self._inputs.send(message)
            if (result := self._outputs.get(_PATIENCE)) is None:
                raise RuntimeError(f"no result in {_PATIENCE.seconds} s")
        except (RuntimeError, self._dai.MessageQueue.QueueException) as error:
            raise camera_failed(self._camera, error) from error
        return {
            t["name"]: feeding.from_flat(t, streams.cast(np.asarray(result.getTensor(t["name"])), t["precision"]))
            for t in self._tensors["outputs"]
        }


def _load(options: CameraRun, interface: Interface, timing: bool) -> running.Loaded:
    session = Session(options["camera"], interface["tensors"])
    return running.Loaded(session.infer, close=session.close)


run, timing = running.actions(CAMERA_RUN, _load)
