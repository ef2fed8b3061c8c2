"""Adds the models of Accuracy Checker configurations and Open Model Zoo model.yml files to the manifest.

It lists each key that it could not carry over. The exit status is 1 if some file gave no model.
"""

from pathlib import Path

from irforge.base.errors import ConfigError, IrforgeError
from irforge.spec.manifest.text import read_yaml
from irforge.spec.settings import Settings
from irforge.ui.commands import Parser
from irforge.ui.importers import accuracy_checker, model_zoo
from irforge.ui.importers.editor import Draft, Editor


def _drafts(path: Path, editor: Editor, prefixes: accuracy_checker.Prefixes) -> list[Draft]:
    content = read_yaml(path)
    try:
        if isinstance(content, dict) and "models" in content:
            return accuracy_checker.read(content, path, editor, prefixes)
        if isinstance(content, dict) and "files" in content:
            return [model_zoo.read(content, path, editor)]
    except (TypeError, AttributeError, KeyError, ValueError, IndexError) as error:
        raise ConfigError(f"{path} does not have the structure of its format ({error!r}). Correct it.") from None
    raise ConfigError(f"{path} has neither Accuracy Checker's `models:` nor Open Model Zoo's `files:`. Check the file.")


def main(arguments: list[str], settings: Settings) -> int:
    parser = Parser("import", __doc__)
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE")
    parser.add_argument("-m", "--models", type=Path, help="prefix of the models' paths")
    parser.add_argument("-s", "--source", type=Path, help="prefix of the data's paths")
    parser.add_argument("-d", "--definitions", type=Path, help="Accuracy Checker's global definitions")
    options = parser.parse_intermixed_args(arguments)
    editor = Editor(settings)
    definitions = read_yaml(options.definitions) if options.definitions else {}
    prefixes = accuracy_checker.Prefixes(options.models, options.source, definitions or {})
    status = 0
    for path in options.files:
        added = 0
        for draft in _drafts(path / "model.yml" if path.is_dir() else path, editor, prefixes):
            try:
                if draft.obstacle:
                    raise IrforgeError(draft.obstacle)
                editor.name(draft)
                editor.append(draft)
                print(f"{path}: added {draft.name}")
                added += 1
            except IrforgeError as error:
                print(f"{path}: {draft.name} is not imported: {error}")
            for line in draft.remarks:
                print(f"  {line}")
        status |= not added
    return status
