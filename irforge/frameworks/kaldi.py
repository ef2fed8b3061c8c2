"""Kaldi: nnet1, nnet2 and nnet3, binary or text, with or without a transition model."""

import re
from typing import TYPE_CHECKING

from irforge.errors import TaskError
from irforge.frameworks.base import Source, Tool, own

if TYPE_CHECKING:
    from irforge.steps.job import Job

KEYS: tuple[tuple[str, ...], ...] = (("kaldi_model",),)
OVC = False
SECONDS = 0.5


def gather(job: "Job") -> Source:
    from irforge.engine.action import Action

    model = own(job, "kaldi_model", "kaldi")
    if model.kind != "kaldi":
        message = f"{model.file.label} does not start with <Nnet>, <Nnet3> or <TransitionModel>. Name a Kaldi network."
        raise TaskError(message, key="kaldi_model")
    with open(model.path, "rb") as file:
        plain_nnet1 = re.match(rb"\0B<Nnet> \s*<(?!NumComponents)", file.read(64))
    file_for_mo, facts = model.file, {"generation": 1, "left": 0, "right": 0}
    if not plain_nnet1:
        # Kaldi's own tools make it binary, and know how many frames of context it needs.
        result = job.run(Action("references.kaldi_prepare", "kaldi", {"model": model.file}, {}))
        file_for_mo, facts = result.file("model.nnet", model.file.label), result.data
    form = {"framework": "kaldi", "path": "model.nnet", **facts}
    return Source({"model.nnet": file_for_mo}, form, Tool("references.kaldi", "kaldi"))
