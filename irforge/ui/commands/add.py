"""Adds a model to the manifest: recognises its framework, finds its companion files, and reads its inputs."""

import re
from pathlib import Path

from irforge.run.downloads import hub
from irforge.spec.settings import Settings
from irforge.ui.commands import Parser
from irforge.ui.importers import hub_model, looking, model_file, stated
from irforge.ui.importers.editor import Draft, Editor


def _draft(source: str, editor: Editor) -> Draft:
    if (address := hub.address(source)) and not address.file:
        return hub_model.from_repository(address)
    if re.match(r"(https?|hf)://", source):
        return model_file.from_url(source, editor)
    return model_file.from_path(Path(source), editor)


def main(arguments: list[str], settings: Settings) -> int:
    parser = Parser("add", __doc__)
    parser.add_argument("sources", nargs="+", metavar="PATH|URL", help="a model's file or folder, https://… or hf://…")
    parser.add_argument("--name", help="the model's name in the manifest")
    options = parser.parse_intermixed_args(arguments)
    editor = Editor(settings)
    for draft in model_file.joined([_draft(source, editor) for source in options.sources]):
        draft.name = options.name or draft.name
        if settings.targets:
            draft.table["targets"] = settings.targets
        editor.name(draft, exact=bool(options.name))
        if "hf_model" in draft.table:
            hub_model.complete(draft, editor)
        stated.complete(draft, editor)
        looking.look_inside(draft, editor)
        print(editor.append(draft))
        print(f"Added to {settings.manifest}. Build it with: irforge model={draft.name}")
    return 0
