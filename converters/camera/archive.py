"""The action that writes an NN Archive, whose bytes depend on nothing but its content."""

from __future__ import annotations

import io
import json
import tarfile
from pathlib import Path

from ..contracts import NN_ARCHIVE, Archiving, LabelsForAnother, Nothing
from ..data import labels

_PRESET = 1
"""Weights hardly compress, however long xz works on them."""


@NN_ARCHIVE.serve
def run(options: Archiving) -> Nothing:
    config, offset = options["config"], options["label_offset"]
    names = {index - offset: name for index, name in labels.given().names.items() if index >= offset}
    for head in config["model"]["heads"] or ():
        metadata = head["metadata"]
        count = metadata["n_classes"] or max(names, default=-1) + 1
        first = 0 if head["parser"].startswith("YOLO") else 1  # A background may have no name.
        if names and (max(names) >= count or set(range(first, metadata["n_classes"])) - names.keys()):
            raise LabelsForAnother(max(names) + 1 if max(names) >= count else len(names), count)
        if count and (names or not metadata["classes"]):
            metadata.update(classes=[names.get(index, str(index)) for index in range(count)], n_classes=count)
    members = {
        "config.json": json.dumps(config, indent=2).encode() + b"\n",
        config["model"]["metadata"]["path"]: Path("in/model").read_bytes(),
    }
    with tarfile.open("out/model.tar.xz", "w:xz", preset=_PRESET) as archive:
        for name, content in members.items():
            member = tarfile.TarInfo(name)  # With no owner, and the time 0.
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return {}
