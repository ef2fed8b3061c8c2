"""Finds the entries in a file or folder of Accuracy Checker's or the Open Model Zoo's, and adds them."""

import copy
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from irforge.base.errors import ConfigError, IrforgeError
from irforge.spec.manifest.text import read_yaml
from irforge.ui.importers import accuracy_checker, model_zoo
from irforge.ui.importers.delegating import Delegate, Prefixes
from irforge.ui.importers.editor import Draft, Editor

_MODEL = "model.yml"
_CHECKS = "accuracy-check*.yml"
_TOP = re.compile(rb"^(\xef\xbb\xbf)?(models|evaluations) *:", re.MULTILINE)


def _below(folder: Path) -> list[Path]:
    """Find a folder's configurations. The text decides, so that one which does not parse is still reported."""
    paths = sorted(path for path in folder.rglob("*") if path.suffix.lower() in (".yml", ".yaml") and path.is_file())
    shown = (path for path in paths if not any(part.startswith(".") for part in path.relative_to(folder).parts))
    return [path for path in shown if path.name == _MODEL or path.match(_CHECKS) or _TOP.search(path.read_bytes())]


def files(paths: Iterable[Path]) -> list[Path]:
    """Return each configuration once. A model.yml stands for the accuracy configurations beside it."""
    unique: dict[Path, Path] = {}
    for path in paths:
        for file in _below(path) or [path] if path.is_dir() else [path]:
            main = file.with_name(_MODEL) if file.match(_CHECKS) and file.with_name(_MODEL).is_file() else file
            unique.setdefault(main.resolve(), main)
    return list(unique.values())


def _of_the_zoo(
    content: dict[str, object], path: Path, editor: Editor, prefixes: Prefixes, consent: bool
) -> Iterator[Draft]:
    draft, described = model_zoo.read(content, path, editor, consent=consent)
    checks = sorted(path.parent.glob(_CHECKS), key=lambda check: check.stem) if path.name == _MODEL else []
    if draft.obstacle or not checks:
        yield draft
        return
    for index, check in enumerate(checks):
        variant = copy.deepcopy(draft)
        try:
            drafts = accuracy_checker.with_a_zoo_model(
                variant, described, Delegate(read_yaml(check), check, editor, prefixes)
            )
        except ConfigError as error:
            variant.left_out(check.name, str(error))
            drafts = [variant]
        for checked in drafts:
            checked.name += check.stem.removeprefix("accuracy-check") if index else ""
            yield checked


def drafts(path: Path, editor: Editor, prefixes: Prefixes, *, consent: bool = False) -> list[Draft]:
    if path.is_dir():
        raise ConfigError(f"{path} holds no model.yml, and no YAML file with `models:`. Check the path.")
    content = read_yaml(path)
    try:
        if isinstance(content, dict) and content.keys() & {"models", "evaluations"}:
            return accuracy_checker.read(content, path, editor, prefixes)
        if isinstance(content, dict) and "files" in content:
            return list(_of_the_zoo(content, path, editor, prefixes, consent))
    except (TypeError, AttributeError, KeyError, ValueError, IndexError) as error:
        raise ConfigError(f"{path} does not have the structure of its format ({error!r}). Correct it.") from None
    raise ConfigError(f"{path} has neither Accuracy Checker's `models:` nor Open Model Zoo's `files:`. Check the file.")


def add(path: Path, draft: Draft, editor: Editor, *, exact: bool = False) -> bool:
    """Add a draft, print what became of it, and return whether it is in the manifest."""
    try:
        if draft.obstacle:
            raise IrforgeError(draft.obstacle)
        if not exact and (same := editor.has(draft)):
            draft.name = same
            print(f"{path}: {same} is in the manifest already")
            return True
        editor.name(draft, exact=exact)
        editor.append(draft)
        print(f"{path}: added {draft.name}")
    except IrforgeError as error:
        draft.obstacle = str(error)
        print(f"{path}: {draft.name} is not imported: {error}")
    for line in draft.remarks:
        print(f"  {line}")
    return not draft.obstacle
