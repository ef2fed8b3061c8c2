"""Adds a model to the manifest: recognises its framework, finds its companion files, and reads its inputs."""

import re
from pathlib import Path

from irforge.spec.settings import Settings
from irforge.ui.commands import Parser
from irforge.ui.importers import model_file
from irforge.ui.importers.editor import Editor


def main(arguments: list[str], settings: Settings) -> int:
    parser = Parser("add", __doc__)
    parser.add_argument("sources", nargs="+", metavar="PATH|URL", help="a model's file or folder, https://… or hf://…")
    parser.add_argument("--name", help="the model's name in the manifest")
    options = parser.parse_intermixed_args(arguments)
    editor = Editor(settings)
    drafts = []
    for source in options.sources:
        is_url = re.match(r"(https?|hf)://", source)
        drafts.append(model_file.from_url(source, editor) if is_url else model_file.from_path(Path(source), editor))
    for draft in model_file.joined(drafts):
        draft.name = options.name or draft.name
        if settings.targets:
            draft.table["targets"] = settings.targets
        editor.name(draft, exact=bool(options.name))
        model_file.look_inside(draft, editor)
        print(editor.append(draft))
        print(f"Added to {settings.manifest}. Build it with: irforge model={draft.name}")
    return 0
