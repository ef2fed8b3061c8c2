"""ONNX Runtime as a target: writes a .ort file from the cut source, or measures one."""

from __future__ import annotations

import os
from typing import Any

import onnxruntime

from ..protocol import Json, Unavailable
from ..references import base
from ..references.onnx import cut, typed_feed
from ..scoring.measure import measure
from ..streams import Feed


def open_session(path: str, providers: list[tuple[str, Json]], settings: Any = None) -> Any:
    """Asked for a provider that it lacks, ONNX Runtime would only warn and use the CPU."""
    wanted, present = providers[0][0], onnxruntime.get_available_providers()
    if wanted not in present:
        raise Unavailable(
            f"This ONNX Runtime has no {wanted} (it has {', '.join(present)}). Install a build that has it, and name "
            "its interpreter in [toolchains]."
        )
    session = onnxruntime.InferenceSession(path, settings, providers=providers)
    session.disable_fallback()
    if wanted not in session.get_providers():
        raise Unavailable(f"{wanted} could not be started; the log says why. Check its driver.")
    return session


def source_runner(session: Any, names: Json, signature: Json) -> Any:
    """The artifact is the source itself, so the preprocessing that the IR has built in is applied here."""
    tensors = {tensor["name"]: tensor for tensor in signature["inputs"]}

    def infer(feed: Feed) -> Feed:
        values = typed_feed(session, names["inputs"], {n: base.to_source(tensors[n], feed[n]) for n in names["inputs"]})
        return dict(zip(names["outputs"], session.run(list(names["outputs"].values()), values)))

    return infer


def run(options: Json) -> Json:
    providers = [(options["provider"], options["provider_options"])]
    if os.path.exists("in/model.ort"):
        session = open_session("in/model.ort", providers)
        return measure(source_runner(session, options["names"], options["signature"]), options)
    path, inputs, outputs = cut(options, fixed_shapes=True)
    settings = onnxruntime.SessionOptions()
    # The highest level would lay out weights for this machine's instruction set.
    settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    settings.optimized_model_filepath = "out/model.ort"
    settings.add_session_config_entry("session.save_model_format", "ORT")
    open_session(path, providers, settings)
    return {"names": {"inputs": inputs, "outputs": outputs}}
