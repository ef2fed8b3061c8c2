"""ONNX Runtime as a target: writes a .ort file from the cut source, or runs one."""

from __future__ import annotations

from typing import Any

import onnxruntime

from ..contracts import ORT_COMPILE, ORT_RUN, Interface, NoProvider, OrtCompilation, OrtRun, Signature, SourceNames
from ..references import base
from ..references.onnx import cut, typed_feed
from ..runtime.stepping import Infer
from ..runtime.streams import Feed
from . import running


def open_session(path: str, providers: list[tuple[str, dict[str, Any]]], settings: Any = None) -> Any:
    """Asked for a provider that it lacks, ONNX Runtime would only warn and use the CPU."""
    wanted, present = providers[0][0], onnxruntime.get_available_providers()
    if wanted not in present:
        raise NoProvider(wanted, present)
    session = onnxruntime.InferenceSession(path, settings, providers=providers)
    session.disable_fallback()
    if wanted not in session.get_providers():
        raise NoProvider(wanted, present)
    return session


def source_runner(session: Any, names: SourceNames, signature: Signature) -> Infer:
    """The artifact is the source itself, so the preprocessing that the IR has built in is applied here."""
    tensors = {tensor["name"]: tensor for tensor in signature["inputs"]}

    def infer(feed: Feed) -> Feed:
        values = typed_feed(session, names["inputs"], {n: base.to_source(tensors[n], feed[n]) for n in names["inputs"]})
        return dict(zip(names["outputs"], session.run(list(names["outputs"].values()), values)))

    return infer


@ORT_COMPILE.serve
def compile(options: OrtCompilation) -> SourceNames:
    path, inputs, outputs = cut(options, fixed_shapes=True)
    settings = onnxruntime.SessionOptions()
    # The highest level would lay out weights for this machine's instruction set.
    settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    settings.optimized_model_filepath = "out/model.ort"
    settings.add_session_config_entry("session.save_model_format", "ORT")
    open_session(path, [(options["provider"], options["provider_options"])], settings)
    return {"inputs": inputs, "outputs": outputs}


def _load(options: OrtRun, interface: Interface, timing: bool) -> running.Loaded:
    session = open_session("in/model.ort", [(options["provider"], options["provider_options"])])
    return running.Loaded(source_runner(session, options["names"], interface["signature"]))


run, timing = running.actions(ORT_RUN, _load)
