"""Validates the models, and writes into the entry of each that fails a cure with which it passes.

A cure gets a comment on what it costs. A real choice, such as a cut or a wider limit, is left to you. model= and
target= select as they do for a build. It exits with 1 if a model still fails.
"""

from irforge.base import words
from irforge.base.arguments import Parser
from irforge.rules.catalogue import CATALOGUE
from irforge.rules.lines import inline
from irforge.rules.products import Remedy
from irforge.run.mending import curing
from irforge.run.mending.sketch import Sketch
from irforge.spec.manifest.layers import ancestry
from irforge.spec.manifest.load import Manifest
from irforge.spec.manifest.model import Model
from irforge.spec.manifest.problems import Problems
from irforge.spec.settings import Settings
from irforge.ui.importers.editor import Editor
from irforge.ui.reports.verdicts import verdict_lines


def _sketch(editor: Editor, model: Model) -> Sketch:
    """Return the model with all of its targets, as a cure for one must harm no other."""
    asked = editor.settings.targets
    targets = [*asked, *(target.name for target in model.targets)] if asked else []
    settings = editor.settings._replace(models=[model.name], targets=targets, precisions=[], shard=None)
    candidate = model.name.removeprefix(f"{model.family}@")
    return Sketch(
        settings, editor.content(), ["models", model.family, *["candidates", candidate] * (candidate != model.name)]
    )


def _harmed(sketch: Sketch, remedies: list[Remedy]) -> list[str]:
    """Return the models that extend this one, and that would pass without its cures and not with them."""
    models, name = sketch.content["models"], sketch.path[1]
    heirs = [heir for heir in models if name in (ancestry(heir, models, Problems()) or ())[1:]]
    if not (heirs and remedies):
        return []
    before = after = sketch._replace(settings=sketch.settings._replace(models=heirs, targets=[]))
    for remedy in remedies:
        after = after.changed(remedy.keys)
    was, now = ({v.task.model.name for v in each.judged() if v.failed} for each in (before, after))
    return sorted(now - was)


def main(arguments: list[str], settings: Settings) -> int:
    Parser("fix", __doc__).parse_args(arguments)
    Manifest(settings.manifest, CATALOGUE)  # It says so if there is none.
    editor, status = Editor(settings), 0
    verdicts = Sketch(settings, editor.content(), []).judged()
    failing = {verdict.task.model.name: verdict.task.model for verdict in verdicts if verdict.failed}
    for model in failing.values():
        sketch = _sketch(editor, model)
        remedies, after = curing.mended(sketch)
        if harmed := _harmed(sketch, remedies):
            print(
                f"A cure for {model.name} is not written, as {words.some(harmed)} would get it through extends, and "
                "then fail. Write out what they share in place of extends, and run irforge fix again."
            )
            status = 1
            continue
        for remedy in remedies:
            editor.change(sketch.path, remedy)
            print(f"Wrote this into the entry of {model.name}. {remedy.comment}")
            print(*(f"  {key} = {inline(value)}" for key, value in remedy.keys.items()), sep="\n")
        print(*verdict_lines(after), sep="\n")
        status |= any(verdict.failed for verdict in after)
    if not failing:
        print("No model fails, so there is nothing to fix.")
    return status
