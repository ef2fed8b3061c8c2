"""Takes the nodes beyond a cut out of a symbol, as Model Optimizer reads every node before it cuts."""

import json
from pathlib import Path

from ...base.failures import DamagedModel
from ...contracts import Params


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


def prepare(path: str, params: Params) -> None:
    try:
        _cut_symbol(path, params.get("output", []))
    except (ValueError, TypeError, LookupError, RecursionError) as error:
        detail = f"it has no {error}" if isinstance(error, KeyError) else str(error)
        raise DamagedModel(path, f"it is no MXNet symbol ({detail})") from error
