"""Adds the models of Accuracy Checker configurations and Open Model Zoo model.yml files to the manifest.

A folder stands for all such files below it. The exit status is 1 if anything was left out, and each such thing is
listed. It is 3 if no file could be read at all.
"""

import sys
from pathlib import Path

from irforge.base.arguments import Parser
from irforge.base.errors import ConfigError
from irforge.spec.settings import Settings
from irforge.ui.importers import configurations
from irforge.ui.importers.delegating import Prefixes
from irforge.ui.importers.editor import Editor


def main(arguments: list[str], settings: Settings) -> int:
    parser = Parser("import", __doc__)
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE")
    parser.add_argument("-m", "--models", type=Path, help="prefix of the models' paths")
    parser.add_argument("-s", "--source", type=Path, help="prefix of the data's paths")
    parser.add_argument("-d", "--definitions", type=Path, help="Accuracy Checker's global definitions")
    parser.add_argument("-a", "--annotations", type=Path, help="prefix of converted annotations")
    parser.add_argument("--model_attributes", "--model-attributes", type=Path, help="prefix of vocabularies")
    parser.add_argument("--run-downloaded-code", action="store_true", help="let the zoo's own code build a model")
    options = parser.parse_intermixed_args(arguments)
    editor = Editor(settings)
    prefixes = Prefixes(
        options.models, options.source, options.definitions, options.annotations, options.model_attributes
    )
    paths, whole, unread = configurations.files(options.files), True, 0
    for path in paths:
        try:
            drafts = configurations.drafts(path, editor, prefixes, consent=options.run_downloaded_code)
        except ConfigError as error:
            print(f"ERROR: {error}", file=sys.stderr)
            unread += 1
            continue
        for draft in drafts:
            whole &= configurations.add(path, draft, editor) and draft.whole
    return 3 if unread == len(paths) else int(bool(unread) or not whole)
