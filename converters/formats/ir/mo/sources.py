"""Puts a source into the form that Model Optimizer reads, or says why that cannot be done."""

from __future__ import annotations

import json
import mmap
import re
from pathlib import Path

from ....base import prototxt
from ....base.failures import DamagedModel
from ....contracts import Failure, Form, Params, SourceModel
from ...tflite import preparing

# The old enum's names that are not simply the new name in capitals.
_OLD_TYPES = {"RELU": "ReLU", "LRN": "LRN", "TANH": "TanH", "ABSVAL": "AbsVal", "ARGMAX": "ArgMax", "BNLL": "BNLL"}
_OLD_TYPES.update(MVN="MVN", SOFTMAX_LOSS="SoftmaxWithLoss")
_OLD_FIELDS = ("blobs_lr", "weight_decay", "param", "blob_share_mode")
_NNET1_UNREADABLE = (
    rb"<(Rbm|KlHmm|AveragePoolingComponent|BlstmProjected|RecurrentComponent|FramePoolingComponent|MultiBasisComponent"
    rb"|SentenceAveragingComponent|SimpleSentenceAveragingComponent)> \x04"
)


def _rewrite_text(path: str) -> None:
    with open(path, encoding="utf-8-sig", errors="replace") as file:
        text = file.read()
    with open(path, "w", encoding="utf-8") as file:
        file.write(text)


def _upgraded(layer: prototxt.Message) -> prototxt.Message:
    old = prototxt.value(layer, "type", "")
    name = _OLD_TYPES.get(old, old.title().replace("_", ""))
    return [("type", f'"{name}"'), *((key, item) for key, item in layer if key not in ("type", *_OLD_FIELDS))]


def _is_named(layer: prototxt.Message, params: Params) -> bool:
    names = {name.partition(":")[0] for name in params.get("output", ())} | {*params.get("output", ())}
    return not names.isdisjoint([prototxt.value(layer, "name"), *prototxt.values(layer, "top")])


def _mxnet(params: Params) -> None:
    """Model Optimizer reads every node before it cuts, so those beyond the cut are taken out first."""
    _rewrite_text(path := "in/model-symbol.json")
    try:
        _cut_symbol(path, params.get("output", []))
    except (ValueError, TypeError, LookupError, RecursionError) as error:
        detail = f"it has no {error}" if isinstance(error, KeyError) else str(error)
        raise DamagedModel(path, f"it is no MXNet symbol ({detail})") from error


def _cut_symbol(path: str, outputs: list[str]) -> None:
    if not outputs:
        return
    graph = json.loads(Path(path).read_text("utf-8"))
    places = {node["name"]: index for index, node in enumerate(graph["nodes"])}
    if all(name in places for name in outputs):
        count = max(places[name] for name in outputs) + 1
        graph["nodes"], graph["heads"] = graph["nodes"][:count], [[places[name], 0, 0] for name in outputs]
        graph["arg_nodes"] = [index for index in graph["arg_nodes"] if index < count]
        graph.pop("node_row_ptr", None)
        Path(path).write_text(json.dumps(graph), "utf-8")


def _caffe(params: Params) -> None:
    net = prototxt.load_network("in/model.prototxt")
    net = [("layer", _upgraded(item)) if key == "layers" else (key, item) for key, item in net]
    if not prototxt.values(net, "input") and not any("input" in prototxt.kind(layer) for layer in prototxt.layers(net)):
        raise Failure(
            "in/model.prototxt declares no input; it looks like a training network. Give its deploy.prototxt."
        )
    ends = [index for index, (key, item) in enumerate(net) if key == "layer" and _is_named(item, params)]
    net = [field for index, field in enumerate(net) if field[0] != "layer" or index <= max(ends, default=index)]
    if "batch" in params:  # MO changes a batch only if it is 1.
        net = prototxt.with_batch_of_one(net)
    prototxt.save(net, "in/model.prototxt")


def _kaldi(form: Form) -> None:
    with open("in/model.nnet", "r+b") as file:
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            # MO skips a component that it does not know, and fails later or not at all.
            unreadable = set(re.findall(_NNET1_UNREADABLE, content)) if form["generation"] == 1 else set()
            raw_nnet2 = form["generation"] == 2 and content[2:8] == b"<Nnet>"
        if unreadable:
            raise Failure(
                "Model Optimizer cannot read the nnet1 component "
                f"<{'>, <'.join(sorted(name.decode() for name in unreadable))}> in in/model.nnet. Remove it with "
                "nnet-copy (--remove-first-components), and apply it to the features in your application."
            )
        if raw_nnet2:  # MO takes a network for nnet1 unless a transition model comes first.
            network = file.read()[2:]
            file.seek(0)
            file.write(b"\0B<TransitionModel> </TransitionModel> " + network)


def prepare(options: SourceModel) -> None:
    form = options["form"]
    if form["framework"] == "caffe":
        _caffe(options["params"])
    elif form["framework"] == "mxnet":
        _mxnet(options["params"])
    elif form["framework"] == "kaldi":
        _kaldi(form)
    elif form["framework"] == "tflite":
        preparing.prepare(Path("in/model.tflite"), options["params"])
    elif form.get("format") == "text":
        _rewrite_text("in/model.pbtxt")
