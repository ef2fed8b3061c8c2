"""Small projects for Accuracy Checker: each has a network, a generated data set and a configuration."""

import csv
import json
import wave

import numpy as np
import yaml
from PIL import Image

from tests import networks
from tests.networks import node
from tests.project import in_toolchain

_BY_ITSELF = """
import importlib, sys
sys.path.append(sys.path.pop(1))  # The add-on comes after OpenVINO, as in a worker.
import converters.validate.accuracy_checker.library as library
ours = library.openvino_launcher.ov_set_config  # Today's CPU plugin refuses one of its settings.
library.openvino_launcher.ov_set_config = lambda core, own, **how: "CPU_BIND_THREAD" in own or ours(core, own, **how)
importlib.import_module(library.PACKAGE + ".main").main()
"""


def picture(path, random, size=(20, 24)):
    """Blocks of colour, so that a resize and a swap of channels both matter."""
    path.parent.mkdir(parents=True, exist_ok=True)
    blocks = Image.fromarray(random.integers(0, 256, (3, 3, 3), np.uint8))
    blocks.resize(size[::-1], Image.Resampling.BICUBIC).save(path)


def dense(path, shape, result, bias=0.0, gain=1.0, name="image"):
    """`bias`, plus a small seeded function of the input."""
    random, size, count = np.random.default_rng(1), int(np.prod(shape)), int(np.prod(result))
    weights = random.normal(0, 1, (size, count)) * np.broadcast_to(gain, result).ravel() / size**0.5
    given = {"w": weights - weights.mean(0), "b": np.broadcast_to(bias, result).ravel() * 1.0, "to": np.array(result)}
    nodes = [node("Flatten", [name], ["flat"]), node("Gemm", ["flat", "w", "b"], ["all"])]
    networks.save(path, [*nodes, node("Reshape", ["all", "to"], ["out"])], {name: list(shape)}, ["out"], given)


def _text(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def classification(data, model, random, count=24, size=(20, 24)):
    for index in range(count):
        picture(data / f"pictures/{index}.jpg", random, size)
    _text(data / "val.txt", "".join(f"{index}.jpg {index % 3}\n" for index in range(count)))
    dense(model, (1, 3, 8, 8), (1, 3))
    return {"adapter": "classification"}, {
        "data_source": "pictures",
        "reader": "pillow_imread",
        "annotation_conversion": {"converter": "imagenet", "annotation_file": "val.txt"},
        "annotation": "imagenet.pickle",
        "preprocessing": [
            {"type": "resize", "size": 10, "aspect_ratio_scale": "greater", "use_pillow": True},
            {"type": "crop", "size": 8, "use_pillow": True},
        ],
        "metrics": [{"name": f"top{k}", "type": "accuracy", "top_k": k} for k in (1, 2)],
    }


_BOXES = np.array([[0.1, 0.1, 0.5, 0.5], [0.5, 0.4, 0.9, 0.9], [0.1, 0.6, 0.4, 0.9]])


def ssd(data, model, random):
    for index in range(10):
        picture(data / f"VOC/JPEGImages/{index}.jpg", random, (60, 80))
        corners = ((_BOXES[:2] + random.normal(0, 0.05, (2, 4))).clip(0.02, 1) * [80, 60, 80, 60]).astype(int)
        boxes = "".join(
            f"<object><name>{name}</name><difficult>0</difficult><bndbox><xmin>{a}</xmin><ymin>{b}</ymin>"
            f"<xmax>{c}</xmax><ymax>{d}</ymax></bndbox></object>"
            for name, (a, b, c, d) in zip(("aeroplane", "bicycle"), corners, strict=True)
        )
        _text(
            data / f"VOC/Annotations/{index}.xml", f"<annotation><filename>{index}.jpg</filename>{boxes}</annotation>"
        )
    _text(data / "VOC/ImageSets/Main/test.txt", "".join(f"{index}\n" for index in range(8)))
    rows = np.column_stack([np.zeros(3), [1, 2, 1], [0.7, 0.6, 0.5], _BOXES])
    dense(model, (1, 3, 8, 8), (1, 1, 3, 7), rows, np.array([0, 0, 1, *[0.3] * 4]) / 600)
    files = {"annotations_dir": "VOC/Annotations", "imageset_file": "VOC/ImageSets/Main/test.txt"}
    return {"adapter": "ssd"}, {
        "data_source": "VOC/JPEGImages",
        "annotation_conversion": {"converter": "voc_detection", "images_dir": "VOC/JPEGImages", **files},
        "preprocessing": [{"type": "resize", "size": 8}],
        "postprocessing": [{"type": "resize_prediction_boxes"}],
        "metrics": [{"type": "map", "integral": "11point", "ignore_difficult": True, "presenter": "print_vector"}],
    }


def yolo(data, model, random):
    images = [{"id": index, "file_name": f"{index}.jpg", "width": 80, "height": 60} for index in range(8)]
    boxes = []
    for image in images:
        picture(data / f"val2017/{image['file_name']}", random, (60, 80))
        for category, corner in ((1, (0, 0)), (3, (40, 30))):
            box = np.abs(np.array([*corner, 40, 30]) + random.normal(0, 3, 4)).round(1).tolist()
            own = {"image_id": image["id"], "category_id": category, "bbox": box, "area": box[2] * box[3]}
            boxes.append({"id": len(boxes) + 1, "iscrowd": 0, "segmentation": [], **own})
    categories = [{"id": 1, "name": "person"}, {"id": 3, "name": "car"}]
    _text(
        data / "instances.json",
        json.dumps({"info": {}, "images": images, "annotations": boxes, "categories": categories}),
    )
    grid = np.zeros((1, 7, 2, 2))
    grid[0, 4], grid[0, 5], grid[0, 6] = [[2, -1], [-1, 2]], [[2, 0], [0, -2]], [[-2, 0], [0, 2]]
    dense(model, (1, 3, 8, 8), grid.shape, grid, 1 / 300)
    adapter = {"type": "yolo_v3", "anchors": "4,4", "num": 1, "classes": 2, "cells": [2], "raw_output": True}
    return {"adapter": adapter | {"outputs": ["out"]}}, {
        "data_source": "val2017",
        "annotation_conversion": {"converter": "mscoco_detection", "annotation_file": "instances.json"},
        "preprocessing": [{"type": "resize", "size": 8}],
        "postprocessing": [{"type": "resize_prediction_boxes"}, {"type": "nms", "overlap": 0.5}],
        "metrics": [{"type": "coco_precision", "threshold": 0.6}, {"type": "coco_orig_precision"}],
    }


def segmentation(data, model, random):
    for index in range(6):
        picture(data / f"images/{index}.png", random)
        (data / "masks").mkdir(exist_ok=True)
        brightest = np.asarray(Image.open(data / f"images/{index}.png")).argmax(-1)
        Image.fromarray(brightest.astype(np.uint8)).save(data / f"masks/{index}.png")
    _text(data / "meta.json", json.dumps({"labels": ["red", "green", "blue"]}))
    weights = {"w": (np.eye(3)[::-1] + random.normal(0, 0.1, (3, 3)))[..., None, None] / 64}
    networks.save(model, [node("Conv", ["image", "w"], ["out"])], {"image": [1, 3, 8, 8]}, ["out"], weights)
    folders = {"images_dir": "images", "masks_dir": "masks", "dataset_meta_file": "meta.json"}
    return {"adapter": "segmentation"}, {
        "data_source": "images",
        "segmentation_masks_source": "masks",
        "annotation_conversion": {"converter": "common_semantic_segmentation", "mask_loader": "pillow", **folders},
        "preprocessing": [{"type": "resize", "size": 8}],
        "postprocessing": [{"type": "resize_segmentation_mask", "apply_to": "annotation", "size": 8}],
        "metrics": [{"type": "mean_iou", "presenter": "print_vector"}, {"type": "segmentation_accuracy"}],
    }


def reidentification(data, model, random):
    for person in range(1, 6):
        for folder, camera in (("query", 1), ("bounding_box_test", 2), ("bounding_box_test", 3)):
            picture(data / f"market/{folder}/{person:04}_c{camera}s1_000001_00.jpg", random)
    dense(model, (1, 3, 8, 8), (1, 16), gain=0.01)
    return {"adapter": "reid"}, {
        "data_source": "market",
        "annotation_conversion": {"converter": "market1501_reid", "data_dir": "market"},
        "preprocessing": [{"type": "bgr_to_rgb"}, {"type": "resize", "dst_width": 8, "dst_height": 8}],
        "metrics": [{"name": "rank@3", "type": "cmc", "top_k": 3}, {"type": "reid_map"}],
    }


def text(data, model, random):
    words = [f"w{index}" for index in range(20)]
    _text(data / "vocab.txt", "\n".join(["[PAD]", "[UNK]", "[CLS]", "[SEP]", *words]) + "\n")
    rows = (f"{' '.join(random.choice(words, 5))}\t{index % 2}\n" for index in range(20))
    _text(data / "dev.tsv", "sentence\tlabel\n" + "".join(rows))
    nodes = [
        node("Gather", ["table", "ids"], ["vectors"]),
        node("Cast", ["mask"], ["kept"], to=1),
        node("MatMul", ["kept", "vectors"], ["sums"]),
        node("Flatten", ["sums"], ["out"]),
    ]
    inputs = dict.fromkeys(("ids", "mask"), ([1, 8], np.int64))
    networks.save(model, nodes, inputs, ["out"], {"table": random.normal(0, 1, (24, 2))})
    given = [{"name": name, "type": "INPUT", "value": f"input_{name}"} for name in inputs]
    files = {"annotation_file": "dev.tsv", "vocab_file": "vocab.txt"}
    return {"adapter": {"type": "bert_classification", "num_classes": 2}, "inputs": given}, {
        "reader": {"type": "annotation_features_extractor", "features": ["input_ids", "input_mask"]},
        "annotation_conversion": {"converter": "sst-2", "max_seq_length": 8, **files},
        "metrics": [{"type": "accuracy", "reference": 0.55}],
    }


def speech(data, model, random):
    """A recording takes several inferences, each with the state of the one before."""
    for index in range(4):
        (data / "speech/1").mkdir(parents=True, exist_ok=True)
        with wave.open(str(data / f"speech/1/1-{index}.wav"), "wb") as file:
            file.setparams((1, 2, 16000, 0, "NONE", ""))
            file.writeframes(random.normal(0, 3000, 3200 + 1600 * index).astype("<i2").tobytes())
    _text(data / "speech/1/1.trans.txt", "".join(f"1-{index} ABC BCA CAB ABBA CABAC\n" for index in range(4)))
    nodes = [
        node("Reshape", ["frames", "rows"], ["flat"]),
        node("MatMul", ["flat", "w"], ["own"]),
        node("Add", ["own", "state"], ["sum"]),
        node("Tanh", ["sum"], ["next"]),
        node("Reshape", ["next", "steps"], ["shaped"]),
        node("Softmax", ["shaped"], ["out"]),
    ]
    weights = {"rows": np.array([4, 78]), "steps": np.array([4, 1, 5]), "w": random.normal(0, 0.02, (78, 5))}
    networks.save(model, nodes, {"frames": [1, 4, 3, 26], "state": [4, 5]}, ["out", "next"], weights)
    adapter = {"type": "ctc_beam_search_decoder", "classification_out": "out", "alphabet": list(" ABC")}
    given = [
        {"name": "frames", "type": "INPUT", "layout": "NHWC"},
        {"name": "state", "type": "LSTM_INPUT", "value": "next"},
    ]
    bands = {"filterbank_channel_count": 40}
    return {"adapter": adapter | {"softmaxed_probabilities": True, "beam_size": 2}, "inputs": given}, {
        "data_source": "speech",
        "reader": "wav_reader",
        "annotation_conversion": {"converter": "librispeech", "data_dir": "speech"},
        "preprocessing": [
            {"type": "audio_normalization", "int16mode": True},
            {"type": "clip_audio", "duration": "512 samples", "overlap": "192 samples"},
            {"type": "hanning_window", "base": 512},
            {"type": "audio_spectrogram", "fftbase": 512, "magnitude_squared": True, "skip_channels": True},
            {"type": "audio_triangle_filtering", "base": 257, "sample_rate": 16000, **bands},
            {"type": "audio_dct", "numceps": 26, **bands},
            {"type": "clip_cepstrum", "context": 1, "numceps": 26},
            {"type": "pack_cepstrum", "step": 4},
        ],
        "metrics": [{"type": "cer"}],
    }


TASKS = {task.__name__: task for task in (classification, ssd, yolo, segmentation, reidentification, text, speech)}


def write(root, task, targets=("CPU",), **options):
    """Adds a model of the task's name to the project at `root`."""
    launcher, dataset = TASKS[task](root / "data" / task, root / f"{task}.onnx", np.random.default_rng(0), **options)
    launcher = {"framework": "openvino", "device": "CPU", **launcher}
    model = {"name": task, "launchers": [launcher], "datasets": [{"name": f"{task}-set", **dataset}]}
    (root / f"{task}.yml").write_text(yaml.safe_dump({"models": [model]}, sort_keys=False))
    with open(root / "models.toml", "a") as manifest:
        manifest.write(
            f'[models.{task}]\nonnx_model = "{task}.onnx"\nprecisions = ["FP32"]\ntargets = {json.dumps(targets)}\n'
            f'[models.{task}.validate.accuracy_checker]\nconfig = "{task}.yml"\nsource = "data/{task}"\n'
        )


def by_itself(root, task, model):
    """The figures of Accuracy Checker's own command, with its own OpenVINO launcher."""
    scratch = root / f"alone-{task}"
    scratch.mkdir(exist_ok=True)
    for stale in scratch.iterdir():
        stale.unlink()
    _text(scratch / "f32.yml", "CPU: {INFERENCE_PRECISION_HINT: f32}")
    options = ["-c", root / f"{task}.yml", "-s", root / "data" / task, "-m", model, "--device_config", "f32.yml"]
    in_toolchain("openvino-checker", "python", "-c", _BY_ITSELF, *options, "--csv_result", "out.csv", cwd=scratch)
    with open(scratch / "out.csv") as file:
        return {row["metric_name"]: float(row["metric_value"]) for row in csv.DictReader(file)}
