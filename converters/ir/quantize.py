"""Post-training quantisation to INT8, with NNCF."""

from __future__ import annotations

from collections.abc import Iterator

import nncf

from ..contracts import QUANTIZE, Noted, Quantised, Signature, Signed
from ..runtime import streams
from ..runtime.stepping import Stepper
from ..runtime.streams import Feed
from . import inference, signature

_ATTENTION = ("ScaledDotProductAttention", "MVN")


class _Feeds:
    """Can be gone through again and again, as NNCF needs, without being held in memory."""

    def __init__(self, described: Signature) -> None:
        self._signature = described
        self._types = {tensor["name"]: tensor["type"] for tensor in described["inputs"]}

    def __len__(self) -> int:
        return sum(int(chunk.meta["steps"]) for chunk in streams.read("inputs"))

    def __iter__(self) -> Iterator[Feed]:
        infer, fed = inference.on_the_cpu(inference.read(), self._signature), []

        def remember(feed: Feed) -> Feed:
            fed.append(feed)
            return infer(feed)

        stepper = Stepper(remember, self._signature)
        for chunk in streams.read("inputs"):
            if self._signature["states"]:  # The state has a range of its own, which only running the model shows.
                stepper(chunk)
            for feed in fed[-chunk.meta["steps"] :] or map(chunk.feed, range(chunk.meta["steps"])):
                yield {name: streams.cast(array, self._types[name]).copy() for name, array in feed.items()}
            fed.clear()


@QUANTIZE.serve
def run(options: Signed) -> Noted:
    model, feeds = inference.read(), _Feeds(options["signature"])
    transformer = any(node.get_type_name() in _ATTENTION for node in model.get_ops())
    kind = nncf.ModelType.TRANSFORMER if transformer else None
    signature.save(nncf.quantize(model, nncf.Dataset(feeds), subset_size=len(feeds), model_type=kind))
    return {"notes": [Quantised(len(feeds)).told()]}
