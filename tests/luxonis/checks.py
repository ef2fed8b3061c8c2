"""What Luxonis's own code makes of irforge's files: `python checks.py FUNCTION ARGUMENT…` prints it as JSON."""

import datetime
import hashlib
import json
import multiprocessing
import os
import sys
import tarfile
from pathlib import Path

import depthai as dai
import numpy as np


def opened(*paths):
    from luxonis_ml.nn_archive import Config

    found = []
    for path in paths:
        with tarfile.open(path) as tar:
            config = Config(**json.load(tar.extractfile("config.json")))
        archive = dai.NNArchive(path)
        packed = archive.getSuperBlob()
        blobs = [packed.getBlobWithNumShaves(count) for count in range(1, 17)] if packed else [archive.getBlob()]
        found.append(
            {
                "size": archive.getInputSize(),
                "heads": [type(head.metadata).__name__ for head in config.model.heads],
                "blobs": {blob.numShaves: hashlib.sha256(bytes(blob.data)).hexdigest() for blob in blobs},
            }
        )
    return found


def _on_the_host(pipeline, parser, archive, message):
    parser.setRunOnHost(True)
    inputs, results = parser.input.createInputQueue(), parser.out.createOutputQueue()
    message.setTransformation(dai.ImgTransformation(*archive.getInputSize()))
    pipeline.start()
    inputs.send(message)
    result = results.get(datetime.timedelta(seconds=20))
    pipeline.stop()
    pipeline.wait()
    return result


def _decoded(path, outputs):
    archive = dai.NNArchive(path)
    pipeline = dai.Pipeline(False)
    parser = pipeline.create(dai.node.DetectionParser)
    parser.setNNArchive(archive)
    message = dai.NNData()
    for name, values in np.load(outputs).items():
        # On the host, an axis of one gets a stride of 0, which the decoder refuses.
        planes = values[0] if values.ndim == 4 else values.repeat(2, axis=0)
        message.addTensor(name, planes.astype(np.float32), dai.TensorInfo.StorageOrder.CHW)
    result = _on_the_host(pipeline, parser, archive, message)
    mask = result.getSegmentationMask()
    return {
        "detections": [
            {
                "label": own.label,
                "name": own.labelName,
                "score": own.confidence,
                "box": [own.xmin, own.ymin, own.xmax, own.ymax],
                "points": [[p.imageCoordinates.x, p.imageCoordinates.y, p.confidence] for p in own.getKeypoints()],
            }
            for own in result.detections
        ],
        "mask": None if mask is None else np.asarray(mask.getData()).tolist(),
    }


def decoded(*pairs):
    """Of each archive, with the .npz of its blob's outputs."""
    return [_decoded(*pair) for pair in zip(pairs[::2], pairs[1::2], strict=True)]


def _parsed(path, outputs):
    """Runs the node that the head names, on a tensor of the type and the axes that the blob states."""
    archive = dai.NNArchive(path)
    (head,) = archive.getConfig().model.heads
    pipeline = dai.Pipeline(False)
    parser = pipeline.create(getattr(dai.node, head.parser, None) or getattr(dai.beta.node, head.parser))
    parser.setNNArchiveHead(head)
    message = dai.NNData()
    for name, values in np.load(outputs).items():
        info = archive.getBlob().networkOutputs[name]
        assert info.order.name in ("NCHW", "CHW", "NC")
        message.addTensor(name, np.ascontiguousarray(values).reshape(info.dims[::-1]), info.dataType)
    result = _on_the_host(pipeline, parser, archive, message)
    if head.parser == "SegmentationParser":
        mask = np.reshape(result.getMaskData(), (result.getHeight(), result.getWidth()))
        return {"mask": mask.tolist(), "labels": result.getLabels()}
    if head.parser == "RegressionParser":
        return {"values": [item.prediction for item in result.predictions], "labels": head.metadata.classes}
    return {"values": np.asarray(result.scores).tolist(), "labels": list(result.classes)}


def parsed(*pairs):
    """Of each archive of a classifier or a mask, with the .npz of its blob's outputs."""
    return [_parsed(*pair) for pair in zip(pairs[::2], pairs[1::2], strict=True)]


def without_a_device():
    """All that the camera's worker asks of DepthAI, as far as that goes with no camera."""
    (
        dai.DeviceInfo("1.2"),
        dai.Platform.RVC2.name,
        dai.MessageQueue.QueueException,
        dai.Device.getPlatform,
        dai.Device.close,
    )
    network = dai.node.NeuralNetwork
    network.setBlobPath, network.setNumInferenceThreads, network.input, network.out  # noqa: B018
    dai.Node.Input.createInputQueue, dai.Node.Output.createOutputQueue  # noqa: B018
    assert "Device" in dai.Pipeline.__init__.__doc__ and "timedelta" in dai.MessageQueue.get.__doc__
    sent = {}
    for name, dtype in {"U8F": "uint8", "FP16": "float16", "FP32": "float32", "INT": "int32"}.items():
        message, array = dai.NNData(), np.arange(24).astype(dtype).reshape(1, 2, 3, 4)
        message.addTensor("x", array, getattr(dai.TensorInfo.DataType, name))
        sent[name] = (
            bytes(message.getData())[: array.nbytes] == array.tobytes() and (message.getTensor("x") == array).all()
        )
    return {name: bool(right) for name, right in sent.items()}


def patched(target, jobs, *paths):
    """Packs 16 blobs with bsdiff4, as Luxonis's converter does. Returns the size."""
    import bsdiff4

    blobs = [Path(path).read_bytes() for path in paths]
    with multiprocessing.get_context("fork").Pool(int(jobs)) as pool:
        patches = pool.starmap(bsdiff4.diff, [(blobs[7], blob) for blob in blobs[:7] + blobs[8:]], chunksize=1)
    patches.insert(7, b"")
    sizes = b"".join(len(part).to_bytes(8, "big") for part in (blobs[7], *patches))
    return Path(target).write_bytes(b"".join([sizes, blobs[7], *patches]))


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])), flush=True)
    os._exit(0)
