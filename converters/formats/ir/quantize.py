"""Quantises an IR to INT8 after training, with NNCF."""

import re
from collections.abc import Iterator
from typing import Any

import nncf

from ...contracts import Failure, Noted, Signature, suggest
from ...graphs import inference, signature
from ...graphs.api import Model
from ...runtime import streams
from ...runtime.stepping import Stepper
from ...runtime.streams import Feed
from .contracts import QUANTIZE, Quantising, Scope
from .failures import Quantised

_ATTENTION = ("ScaledDotProductAttention", "MVN")


class Feeds:
    """Gives the calibration samples again and again, as NNCF needs, without holding them in memory."""

    def __init__(self, described: Signature) -> None:
        self._signature = described
        self._types = {tensor["name"]: tensor["type"] for tensor in described["inputs"]}

    def __len__(self) -> int:
        return sum(int(chunk.meta["steps"]) for chunk in streams.read("inputs"))

    def __iter__(self) -> Iterator[Feed]:
        stepper = Stepper(inference.on_the_cpu(inference.read(), self._signature), self._signature)
        for chunk in streams.read("inputs"):
            if self._signature["states"]:  # The state has a range of its own, which only running the model shows.
                stepper(chunk)
            for feed in stepper.fed[-chunk.meta["steps"] :] or chunk.feeds():
                yield {name: streams.cast(array, self._types[name]).copy() for name, array in feed.items()}


def _scope(model: Model, scope: Scope) -> Any:
    """Return the layers that NNCF must ignore. A layer goes by its name in the IR, or in the source."""
    sources = inference.source_names(model)
    layers = [node for node in model.get_ordered_ops() if node.get_type_name() not in ("Constant", "Result")]
    spellings = {(layer := node.get_friendly_name()): (layer, sources.get(layer, layer)) for node in layers}
    known = sorted({name for _, name in spellings.values()})
    names: set[str] = set()

    def ignore(matching: set[str], key: str, relation: str, wanted: str, known: list[str]) -> None:
        if not matching:
            raise Failure(
                f'No layer of the model {relation} "{wanted}". {suggest(wanted, known)}',
                f"quantize.ignored_scope.{key}",
            )
        names.update(matching)

    for wanted in scope["names"]:
        ignore({layer for layer, both in spellings.items() if wanted in both}, "names", "is named", wanted, known)
    for wanted in scope["patterns"]:
        matching = {layer for layer, both in spellings.items() if any(re.match(wanted, name) for name in both)}
        ignore(matching, "patterns", "has a name that starts as", wanted, known)
    for wanted in scope["types"]:
        matching = {node.get_friendly_name() for node in layers if node.get_type_name() == wanted}
        ignore(matching, "types", "is of the type", wanted, sorted({node.get_type_name() for node in layers}))
    return nncf.IgnoredScope(names=sorted(names), validate=False)


def arguments(model: Model, feeds: Feeds, request: Quantising) -> dict[str, Any]:
    """Return the arguments that NNCF takes in both of its modes."""
    transformer = any(node.get_type_name() in _ATTENTION for node in model.get_ops())
    return {
        "subset_size": len(feeds),
        "model_type": nncf.ModelType.TRANSFORMER if transformer else None,
        "preset": nncf.QuantizationPreset(request["preset"]) if request["preset"] else None,
        "ignored_scope": _scope(model, request["ignored"]) if request["ignored"] else None,
    }


@QUANTIZE.serve
def run(request: Quantising) -> Noted:
    model, feeds = inference.read(), Feeds(request["signature"])
    signature.save(nncf.quantize(model, nncf.Dataset(feeds), **arguments(model, feeds, request)))
    return {"notes": [Quantised(len(feeds)).told()]}
