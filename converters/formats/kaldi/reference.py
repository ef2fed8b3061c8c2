"""Runs Kaldi models on Kaldi's own programs, a whole utterance at a time."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

import kaldiio
import numpy as np

from ...contracts import REFERENCE, Failure, Form, Noted, Params, Reference, Signature, Tensor
from ...runtime import streams
from ...runtime.stepping import without_state
from ...runtime.streams import Array
from .. import references
from .prepare import kaldi

_MODEL = "in/model.nnet"
_NEVER, _RULED_OUT = 1e-10, 1e38


def _margins(form: Form) -> tuple[int, int]:
    """An nnet1 pads at each <Splice>. With several, its features are padded beforehand, as those of an nnet3 are."""
    return (form["left"], form["right"]) if form.get("splices", 0) > 1 else (0, 0)


def _write_features(signature: Signature, margins: tuple[int, int]) -> int:
    """Write the inputs as Kaldi archives, and return the length of the longest utterance."""
    longest = 1
    with open("tmp/features.ark", "wb") as features, open("tmp/ivectors.ark", "wb") as ivectors:
        for index, chunk in enumerate(streams.read("inputs")):
            for tensor in without_state(signature, "inputs"):
                steps = np.asarray(chunk.arrays[tensor["name"]])
                frames = references.to_source(tensor, steps.reshape(-1, steps.shape[-1]))
                frames = np.pad(frames, (margins, (0, 0)), "edge")
                file, matrix = (ivectors, frames[0]) if tensor["name"] == "ivector" else (features, frames)
                kaldiio.save_ark(file, {f"u{index}": matrix})
                longest = max(longest, len(frames))
    return longest


def _select_output(form: Form, tensor: Tensor, params: Params) -> tuple[str, str | None]:
    """Return a network that gives this output, and the kind of softmax that was cut off for the options to apply."""
    cut_softmax = params.get("remove_output_softmax") or params.get("counts")
    if form["generation"] == 3:
        node = form["outputs"].get(tensor["name"], tensor["name"])
        info = kaldi("nnet3-info", _MODEL)
        component = re.search(
            rf"^component-node name={re.escape(node)} component=(\S+) input=(.+) input-dim", info, re.M
        )
        softmax = component and re.search(rf"^component name={re.escape(component[1])} type=(\w*Softmax)", info, re.M)
        source, kind = (component[2], softmax[1]) if cut_softmax and component and softmax else (node, None)
        if not kind and tensor["name"] == "output":
            return _MODEL, None
        Path("tmp/config").write_text(f"output-node name=output input={source}\n")
        kaldi("nnet3-copy", "--nnet-config=tmp/config", _MODEL, "tmp/cut.nnet")
        return "tmp/cut.nnet", kind
    if "output" in params:
        raise Failure("Kaldi cannot cut an nnet1 or nnet2 network by name.")
    info = kaldi("nnet-info" if form["generation"] == 1 else "raw-nnet-info", _MODEL)
    components = re.findall(r"^component \d+ : <?(\w+)", info, re.MULTILINE)
    if not cut_softmax or not components[-1].startswith(("Softmax", "HiddenSoftmax")):
        return _MODEL, None
    if form["generation"] == 1:
        kaldi("nnet-copy", "--remove-last-components=1", _MODEL, "tmp/cut.nnet")
    else:
        kaldi("raw-nnet-copy", f"--truncate={len(components) - 1}", _MODEL, "tmp/cut.nnet")
    return "tmp/cut.nnet", "Softmax"


def _forward(request: Reference, tensor: Tensor, longest: int) -> Iterator[Array]:
    form, params = request["form"], request["params"]
    model, softmax = _select_output(form, tensor, params)
    result = f"tmp/{request['signature']['outputs'].index(tensor)}.ark"
    command = {1: ["nnet-forward"], 2: ["nnet-compute"], 3: ["nnet3-compute", "--use-gpu=no"]}[form["generation"]]
    if form["generation"] == 3:
        command.append(f"--frames-per-chunk={longest}")  # Each chunk would restart a recurrence.
        if any(tensor["name"] == "ivector" for tensor in request["signature"]["inputs"]):
            command.append("--ivectors=ark:tmp/ivectors.ark")
    kaldi(*command, model, "ark:tmp/features.ark", f"ark:{result}")
    priors: Array | float = 0.0
    for name in params.get("counts", ()):
        counts = np.array(Path("in", name).read_text().strip("[] \n").split(), np.float64)
        # Kaldi rules out a class that it has never seen, with a prior that stands for infinity.
        priors = np.where(counts < _NEVER, _RULED_OUT, np.log(np.maximum(counts, _NEVER) / counts.sum()))
    left, right = _margins(form)
    for _, scores in kaldiio.load_ark(result):
        scores = scores[left : len(scores) - right] - priors
        if softmax and not params.get("remove_output_softmax"):
            scores = scores - np.logaddexp.reduce(scores, axis=1, keepdims=True)
            scores = scores if softmax.startswith("Log") else np.exp(scores)
        yield scores.astype(np.float32)


@REFERENCE.serve
def run(request: Reference) -> Noted:
    signature = request["signature"]
    longest = _write_features(signature, _margins(request["form"]))
    results = {output["name"]: _forward(request, output, longest) for output in without_state(signature, "outputs")}

    def next_utterance(chunk: streams.Chunk) -> dict[str, streams.Steps]:
        matrices = {name: next(result) for name, result in results.items()}
        return {name: matrix.reshape(chunk.meta["steps"], -1, matrix.shape[-1]) for name, matrix in matrices.items()}

    streams.write_all("expected", next_utterance)
    return {}
