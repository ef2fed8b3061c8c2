"""Post-training quantisation to INT8, with NNCF."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

import nncf

from ...contracts import Noted, Signature
from ...graphs import inference, signature
from ...graphs.api import Model
from ...runtime import streams
from ...runtime.stepping import Stepper
from ...runtime.streams import Feed
from .contracts import QUANTIZE, Quantising, Scope
from .failures import NothingToIgnore, Quantised

_ATTENTION = ("ScaledDotProductAttention", "MVN")


class Feeds:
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


def _scope(model: Model, scope: Scope) -> Any:
    """A layer goes by its name in the IR, or in the source."""
    sources = inference.source_names(model)
    layers = [node for node in model.get_ordered_ops() if node.get_type_name() not in ("Constant", "Result")]
    spellings = {(own := node.get_friendly_name()): (own, sources.get(own, own)) for node in layers}
    known = sorted({name for _, name in spellings.values()})
    names: set[str] = set()
    for given in scope["names"]:
        if not (found := {own for own, both in spellings.items() if given in both}):
            raise NothingToIgnore("names", "is named", given, known)
        names |= found
    for given in scope["patterns"]:
        if not (found := {own for own, both in spellings.items() if any(re.match(given, name) for name in both)}):
            raise NothingToIgnore("patterns", "has a name that starts as", given, known)
        names |= found
    for given in scope["types"]:
        if not (found := {node.get_friendly_name() for node in layers if node.get_type_name() == given}):
            raise NothingToIgnore("types", "is of the type", given, sorted({node.get_type_name() for node in layers}))
        names |= found
    return nncf.IgnoredScope(names=sorted(names), validate=False)


def arguments(model: Model, feeds: Feeds, options: Quantising) -> dict[str, Any]:
    """Those that NNCF takes in both of its modes."""
    transformer = any(node.get_type_name() in _ATTENTION for node in model.get_ops())
    return {
        "subset_size": len(feeds),
        "model_type": nncf.ModelType.TRANSFORMER if transformer else None,
        "preset": nncf.QuantizationPreset(options["preset"]) if options["preset"] else None,
        "ignored_scope": _scope(model, options["ignored"]) if options["ignored"] else None,
    }


@QUANTIZE.serve
def run(options: Quantising) -> Noted:
    model, feeds = inference.read(), Feeds(options["signature"])
    signature.save(nncf.quantize(model, nncf.Dataset(feeds), **arguments(model, feeds, options)))
    return {"notes": [Quantised(len(feeds)).told()]}
