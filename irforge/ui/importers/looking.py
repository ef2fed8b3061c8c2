"""Builds a draft entry, and adds to it what that shows: its tensors, a shape that works, and an adapter."""

import sys
from collections.abc import Callable
from typing import TypeVar

from irforge.base.errors import Advised, IrforgeError, Skipped
from irforge.converters.contracts import SIDES, Tensor
from irforge.rules.advice import search, shapes
from irforge.rules.advice.wording import merged
from irforge.rules.products import Ir
from irforge.run.build import Build
from irforge.run.lockfile import LockFile
from irforge.run.performing import finished, retrying
from irforge.run.recorder import Recorder
from irforge.ui.importers import adapters
from irforge.ui.importers.editor import Draft, Editor

T = TypeVar("T")

BUILT_IN = "Its mean, scale and channel order are built in, so it takes BGR pixels from 0 to 255."


def with_recorder(draft: Draft, editor: Editor, use: Callable[[Recorder], T]) -> T:
    """Call `use` with the context of the draft's convert task. Its first build finds in the store whatever ran here."""
    settings = editor.settings._replace(models=[draft.name], precisions=[], shard=None)
    build = Build(settings, content=editor.content(draft))
    build.lock = LockFile(editor.root / settings.manifest.with_suffix(".lock").name, build.places.state)
    build.tell = lambda message: print(message, file=sys.stderr)
    try:
        return retrying(build, build.tasks[0], use)[1]
    finally:
        build.close()
        build.lock.save(lambda name: True)  # It has the checksums of what was downloaded.


def _describe(tensor: Tensor) -> str:
    shape = str(tensor["shape"]).replace("-1", "?")
    return f"{tensor['name']} {shape} {tensor['type']} {tensor['layout'] or ''}".rstrip()


def _converted(recorder: Recorder) -> Ir:
    ir: Ir = finished(recorder.build, recorder.task, recorder).made.product
    return ir


def _proposed(recorder: Recorder) -> dict[str, str | list[str]]:
    """Return shapes that the model builds with, if it leaves any open."""
    try:
        ir = _converted(recorder)
    except Advised as error:
        if not error.only_shapes:
            raise
        return error.changes
    return search.fixed_shapes(recorder, recorder.task.variant) if ir.files and shapes.is_open(ir) else {}


def _described(recorder: Recorder, draft: Draft) -> None:
    ir = _converted(recorder)
    draft.remarks[:0] = [f"{side[:-1]}: {_describe(t)}" for side in SIDES for t in ir.signature[side]]
    if ir.source.made_for:
        draft.table.setdefault("targets", [ir.source.made_for])
    if not ir.files:
        return
    if not (draft.table.get("adapter") or recorder.task.model.table.adapter):
        draft.table["adapter"] = adapters.guess(recorder, ir)
    if shapes.is_open(ir):
        draft.remarks.append("Not inferred: the open sizes, which MYRIAD and NPU need. Give them in mo_params.input.")
    pictures = (tensor for tensor in ir.signature["inputs"] if set("CHW") <= set(tensor["layout"] or ""))
    if any(not tensor.get("preprocessing") for tensor in pictures):
        draft.remarks.append(
            "Not inferred: the mean, scale and channel order that it was trained with. Build them in with mean_values "
            'and scale_values in mo_params, and mo_flags = ["reverse_input_channels"].'
        )


def look_inside(draft: Draft, editor: Editor) -> None:
    try:
        if changes := with_recorder(draft, editor, _proposed):
            draft.table["mo_params"] = merged(draft.table.get("mo_params", {}), changes)
            draft.remarks.append("The model leaves its shape open. This one builds; put in your own if it differs.")
        with_recorder(draft, editor, lambda recorder: _described(recorder, draft))
    except (IrforgeError, Skipped) as error:
        mend = "Its inputs and outputs could not be read, and it will not build until this is mended:"
        draft.remarks += [mend, str(error)]
