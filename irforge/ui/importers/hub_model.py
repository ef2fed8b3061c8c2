"""A manifest entry for a transformers or timm model, from its own configs."""

import json

from irforge.converters.contracts import Nothing
from irforge.converters.formats.hub.contracts import DESCRIBE_HUB, HubFacts
from irforge.engine.action import Action
from irforge.rules.formats import FORMATS
from irforge.run.downloads import download, hub
from irforge.run.recorder import Recorder
from irforge.ui.importers.editor import Draft, Editor
from irforge.ui.importers.looking import BUILT_IN, with_recorder

_OTHER_GEOMETRY = "Its processor does more than resize and crop, so give it pictures of the input's size."
_UNPROCESSED = (
    "It has no processor that a mean and a scale could stand for, so it takes the tensors that it was trained on."
)


def from_repository(address: hub.Address) -> Draft:
    revision = json.loads(hub.listing(address, download.SILENCE_SECONDS))["revision"]
    url = str(address._replace(revision=revision))
    return Draft(address.repository.rpartition("/")[2], {"hf_model": {"url": url}})


def _facts(recorder: Recorder) -> HubFacts:
    source = FORMATS["hf"].gather(recorder, recorder.task.model)
    configs = {name: file for name, file in source.files.items() if name.endswith(".json")}
    return recorder.run(Action.of(DESCRIBE_HUB, "pytorch", configs, Nothing(), warm=("formats.pytorch.loading",))).data


def complete(draft: Draft, editor: Editor) -> None:
    facts, table = with_recorder(draft, editor, _facts), draft.table
    shapes = (tensor["name"] + str(tensor["shape"]).replace(" ", "") for tensor in facts["inputs"])
    table["mo_params"] = {"input": ",".join(shapes)}
    table["inputs"] = [
        {"name": tensor["name"], "range": tensor["range"]} for tensor in facts["inputs"] if tensor["range"]
    ]
    table["adapter"] = facts["task"]
    if pictures := facts["pictures"]:
        table["mo_params"] |= {"mean_values": pictures["mean"], "scale_values": pictures["scale"]}
        table["mo_flags"] = ["reverse_input_channels"] * pictures["rgb"]
        table["validate"] = {"preprocessing": pictures["steps"]} if pictures["steps"] else None
        draft.remarks += [BUILT_IN, *[_OTHER_GEOMETRY] * (not pictures["steps"])]
    elif facts["inputs"][0]["name"] == "pixel_values":
        draft.remarks.append(_UNPROCESSED)
    if facts["labels"]:
        table["labels"] = editor.write_labels(facts["labels"], draft)
