"""The Open Model Zoo's catalogue, which comes in Accuracy Checker's wheel."""

import functools
import sys
from pathlib import Path

from irforge.base.errors import ConfigError, suggest
from irforge.engine.toolchains.manager import Toolchains
from irforge.ui.importers.editor import Editor

DEFINITIONS = "dataset_definitions.yml"


@functools.cache
def folder() -> Path:
    toolchains = Toolchains(Path(), {}, lambda message: print(message, file=sys.stderr))
    return Path(toolchains.environment("openvino-checker").paths[0], "openvino", "model_zoo")


def models() -> dict[str, Path]:
    """Return the folder of each model, and of each group of models that work together."""
    files = sorted((folder() / "models").rglob("*model.yml"))
    return {file.parent.name: file.parent for file in files}


def definitions(editor: Editor) -> Path:
    return editor.copy(folder() / "data" / DEFINITIONS, f"zoo/{DEFINITIONS}")


def copied(name: str, editor: Editor) -> Path:
    """Copy a model's files into the project, where they are reviewed and committed with the manifest."""
    if not (source := models().get(name)):
        raise ConfigError(f'The Open Model Zoo has no model "{name}". {suggest(name, models())}')
    for file in sorted(source.rglob("*")):
        if file.is_file() and "__pycache__" not in file.parts:
            editor.copy(file, f"zoo/{name}/{file.relative_to(source).as_posix()}")
    return editor.root / "zoo" / name
