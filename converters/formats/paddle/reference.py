"""Runs Paddle models on Paddle's executor."""

import numpy as np
import paddle

from ...contracts import REFERENCE, Noted, Reference
from ...runtime.streams import Feed
from .. import asked, references
from .programs import Program


@REFERENCE.serve
def run(request: Reference) -> Noted:
    source, signature = Program(request), request["signature"]
    inputs = {tensor["name"]: references.pick(tensor, source.inputs) for tensor in signature["inputs"]}
    outputs = {tensor["name"]: references.pick(tensor, source.outputs) for tensor in signature["outputs"]}
    types = {name: paddle.base.data_feeder.convert_dtype(source.tensors[name].dtype) for name in source.inputs}
    shape = source.tensors[next(iter(inputs.values()))].shape
    batch, constants = shape[0] if len(shape) and shape[0] > 0 else None, asked.frozen(request["params"])
    program, _, ends = paddle.static.load_inference_model(source.saved(), source.executor)

    def infer(feed: Feed) -> Feed:
        values = constants | {inputs[name]: array for name, array in feed.items()}
        typed = {name: np.asarray(value, types[name]) for name, value in values.items()}
        results = dict(zip(source.outputs, source.executor.run(program, typed, list(ends))))
        return {name: results[end] for name, end in outputs.items()}

    return references.write_expected(lambda feed: references.in_batches_of(batch, infer, feed), request)
