"""Adds a model to the manifest: recognises its framework, finds its companion files, and reads its inputs.

It then validates the model for its targets, and writes into the entry any cure that it needs to pass.
"""

import argparse
import itertools
import os
import re
from pathlib import Path

from irforge.base.arguments import Parser
from irforge.base.redact import SECRET_URLS, without_secrets
from irforge.run.downloads import hub
from irforge.run.mending import curing
from irforge.run.mending.sketch import Judged
from irforge.spec.settings import Settings
from irforge.ui.importers import catalogue, configurations, hub_model, looking, model_file, stated
from irforge.ui.importers.delegating import Prefixes
from irforge.ui.importers.editor import Draft, Editor
from irforge.ui.reports.verdicts import verdict_lines
from irforge.validate.data import media


def _from_url(url: str, editor: Editor) -> Draft:
    """Draft a model from a URL. A secret goes only into this process's environment, where the download finds it."""
    if (public := without_secrets(url)) == url:
        return model_file.from_url(url, editor)
    os.environ[SECRET_URLS] = f"{url.replace(' ', '%20')} {os.environ.get(SECRET_URLS, '')}"
    draft = model_file.from_url(public.replace(" ", "%20"), editor)
    draft.remarks.append(f"Its secret was left out. To download it again, put the whole address in {SECRET_URLS}.")
    return draft


def _draft(source: str, editor: Editor) -> Draft:
    if (address := hub.address(source)) and not address.file:
        return hub_model.from_repository(address)
    if re.match(r"(https?|hf)://", source):
        return _from_url(source, editor)
    return model_file.from_path(Path(source), editor)


def _from_the_zoo(name: str, editor: Editor, options: argparse.Namespace) -> bool:
    """Add a model of the zoo. Nothing is downloaded before the first build, and the data set may come later."""
    prefixes = Prefixes(source=options.source or editor.root / "datasets", optional=not options.source)
    added = []
    for path in configurations.files([catalogue.copied(name, editor)]):
        if path.name != "model.yml":
            print(f"{editor.relative(path)} drives several networks from Python, so each is checked by itself.")
            continue
        for draft in configurations.drafts(path, editor, prefixes, consent=options.run_downloaded_code):
            draft.table["targets"] = editor.settings.targets
            draft.name = draft.name.replace(name, options.name or name, 1)
            exact = draft.name == options.name
            added.append(draft if configurations.add(Path(editor.relative(path)), draft, editor, exact=exact) else None)
    if names := [draft.name for draft in added if draft]:
        print(f"Added to {editor.settings.manifest}. Build it with: irforge model={','.join(names)}")
    return all(added)


def _give_data(draft: Draft, editor: Editor, data: Path, annotation: Path | None) -> None:
    """Name the data in the draft. Pictures are stretched to the input, unless the model says how to fit them."""
    pictures = any(path.suffix.lower() in media.PICTURES for path in itertools.chain([data], data.rglob("*")))
    given = {"data": editor.relative(data), "annotation": annotation and editor.relative(annotation)}
    stretched = {"preprocessing": [{"type": "resize"}]} if pictures else {}
    draft.table["validate"] = given | stretched | (draft.table.get("validate") or {})


def _cure(draft: Draft, editor: Editor) -> list[Judged]:
    """Write into the draft the cures that it needs, and return its verdicts with them."""
    sketch = editor.sketch(draft)
    remedies, verdicts = curing.cured(sketch, sketch.judged())
    for remedy in remedies:
        draft.apply(remedy)
    return verdicts


def main(arguments: list[str], settings: Settings) -> int:
    parser = Parser("add", __doc__)
    parser.add_argument(
        "sources", nargs="+", metavar="PATH|URL", help="a file or folder, https://…, hf://… or omz:NAME"
    )
    parser.add_argument("--name", help="the model's name in the manifest")
    parser.add_argument("--data", type=Path, help="samples to validate on, as for validate.data")
    parser.add_argument("--annotation", type=Path, help="what is true of them, from which the normalisation is found")
    parser.add_argument("-s", "--source", type=Path, help="for omz:NAME, the folder that holds its data set")
    parser.add_argument("--run-downloaded-code", action="store_true", help="let the zoo's own code build a model")
    options = parser.parse_intermixed_args(arguments)
    if options.annotation and not options.data:
        parser.error("--annotation goes with --data")
    for path in (path for path in (options.data, options.annotation) if path and not path.exists()):
        parser.error(f"{path} does not exist. Check the path.")
    editor = Editor(settings)
    added = [_from_the_zoo(source[4:], editor, options) for source in options.sources if source.startswith("omz:")]
    others = [source for source in options.sources if not source.startswith("omz:")]
    for draft in model_file.joined([_draft(source, editor) for source in others]):
        draft.name = options.name or draft.name
        if settings.targets:
            draft.table["targets"] = settings.targets
        editor.name(draft, exact=bool(options.name))
        if "hf_model" in draft.table:
            hub_model.complete(draft, editor)
        stated.complete(draft, editor)
        if options.data:
            _give_data(draft, editor, options.data, options.annotation)
        verdicts = _cure(draft, editor) if looking.look_inside(draft, editor) else []
        print(editor.append(draft), *verdict_lines(verdicts), sep="\n")
        print(f"Added to {settings.manifest}. Build it with: irforge model={draft.name}")
    return int(not all(added))
