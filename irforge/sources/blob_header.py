"""MYRIAD blobs on the host, through the reader in `converters/myriad/` that the emulator uses too."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from irforge.errors import TaskError
from irforge.sources import protobuf

if TYPE_CHECKING:  # The folder is installed as irforge.converters.
    from converters.myriad import blob, header, summary
else:
    from irforge.converters.myriad import blob, header, summary

is_blob = header.is_blob


class Blob(NamedTuple):
    version: str
    stages: int
    shaves: int
    cmx_slices: int
    inputs: list[dict[str, Any]]
    outputs: list[dict[str, Any]]

    def describe(self) -> str:
        inputs, outputs = (
            ", ".join(f"{t['name']} {t['shape']} {t['precision']} {t['memory_order'] or ''}".rstrip() for t in tensors)
            for tensors in (self.inputs, self.outputs)
        )
        return f"version {self.version}, {self.stages} stages, {self.shaves} shaves; inputs {inputs}; outputs {outputs}"


def parse(content: protobuf.Buffer) -> Blob:
    """The header, also of version 5.0. Raises ValueError with the end of a sentence about the file."""
    own = header.read_header(content)
    return Blob(own.version, own.stages, own.shaves, own.cmx_slices, own.described("inputs"), own.described("outputs"))


def with_memory_shape(tensor: dict[str, Any]) -> dict[str, Any]:
    shape, layout, order = tensor["shape"], tensor["layout"], tensor["memory_order"]
    return tensor | {"memory_shape": [shape[layout.index(axis)] for axis in order] if layout and order else shape}


def picture_layout(tensor: dict[str, Any]) -> str | None:
    """How a tensor holds a picture, if it can. A blob calls any four axes NCHW, also where its model has NHWC."""
    shape = tensor["shape"]
    layouts = {3: ("CHW", "HWC"), 4: ("NCHW", "NHWC")}.get(len(shape), ())
    return next((layout for layout in layouts if shape[layout.index("C")] in (1, 3, 4)), None)


def facts(path: Path, label: str, *, stages: bool = False) -> dict[str, Any]:
    """Its summary, its tensors and whether it fits a device, after reading all its stages."""
    try:
        with protobuf.mapped(path) as content:
            whole = blob.read(content)
            return summary.facts(whole) | ({"stages": summary.stages(whole)} if stages else {})
    except header.BadBlob as error:
        raise TaskError(f"{label} {error}.") from None


def facts_if_readable(path: Path) -> dict[str, Any] | None:
    try:
        return facts(path, "")
    except TaskError:
        return None
