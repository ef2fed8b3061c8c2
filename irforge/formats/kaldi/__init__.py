"""Kaldi: nnet1, nnet2 and nnet3, binary or text, with or without a transition model."""

import re

from irforge.base.errors import TaskError
from irforge.converters.contracts import Form, KaldiFacts, Nothing
from irforge.converters.formats.kaldi.contracts import KALDI_PREPARE
from irforge.engine.action import Action
from irforge.rules.context import Context
from irforge.rules.files import contains, file_of
from irforge.rules.products import Source, Tool
from irforge.spec.manifest.model import Model


def gather(ctx: Context, model: Model) -> Source:
    found = file_of(ctx, model, "kaldi_model", "kaldi")
    if found.kind != "kaldi":
        message = f"{found.file.label} does not start with <Nnet>, <Nnet3> or <TransitionModel>. Name a Kaldi network."
        raise TaskError(message, key="kaldi_model")
    with open(found.path, "rb") as file:
        plain_nnet1 = re.match(rb"\0B<Nnet> \s*<(?!NumComponents)", file.read(64))
    file_for_mo, facts = found.file, KaldiFacts(generation=1, left=0, right=0)
    if not plain_nnet1 or contains(found.path, b"<Splice> "):
        # Kaldi's own tools make it binary, and know how many frames of context it needs.
        result = ctx.run(Action.of(KALDI_PREPARE, "kaldi", {"model": found.file}, Nothing()))
        file_for_mo, facts = result.file("model.nnet", found.file.label), result.data
    form: Form = {"framework": "kaldi", "path": "model.nnet", **facts}
    return Source({"model.nnet": file_for_mo}, form, Tool("formats.kaldi.reference", "kaldi"), mo_warm="kaldi")
