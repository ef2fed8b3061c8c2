"""What is recorded of an artifact, so that it can be compared with another long after. Bundles bring these too."""

from typing import Annotated

from msgspec import Meta, Struct

from irforge.converters.contracts import Estimate

Digest = Annotated[str, Meta(pattern=r"^[0-9a-f]{64}$", max_length=64)]


class Preprocessing(Struct, omit_defaults=True):
    formula: str
    built_in: bool = True


class Tensor(Struct, omit_defaults=True):
    name: str
    shape: list[int]
    precision: str
    layout: str | None = None
    memory_order: str | None = None
    preprocessing: Preprocessing | None = None


class State(Struct):
    input: str
    output: str
    hold: int


class Interface(Struct, omit_defaults=True):
    """All that an application must know to feed an artifact and read it."""

    inputs: list[Tensor]
    outputs: list[Tensor]
    states: list[State] = []
    context: tuple[int, int] = (0, 0)
    labels: dict[int, str] | None = None
    """The name of each class. It is None where an earlier irforge did not record them."""
    archive: dict[str, str] | None = None
    """The settings of an NN Archive, by which a camera feeds the blob and reads its outputs."""


class About(Struct, omit_defaults=True):
    device: str
    interface: Interface
    size: int
    """The size in bytes of what a device loads: the blob, or the IR where there is none."""
    files: dict[str, Digest]
    """The hash of each file, by its suffix."""
    sources: dict[str, Digest]
    options: dict[str, str]
    """Each setting that is not at its default, as JSON."""
    toolchains: dict[str, str]
    work: dict[str, int] = {}
    """The counts that a target gives of its artifact, such as `multiply_adds`."""
    estimate: Estimate | None = None
    """The time of one inference on a device, if the target can estimate it."""
    loads: bool = True
    """Whether its device can load it. A camera cannot if it needs more shaves than are left."""


class Stream(Struct, array_like=True):
    digest: Digest
    size: int


class Trial(Struct, omit_defaults=True):
    """How an artifact was validated."""

    data: str
    """A hash that is the same for two trials whose samples of one name are the same."""
    sources: dict[str, Digest] = {}
    """The hashes of the files that only validation read."""
    inputs: Stream | None = None
    outputs: Stream | None = None
    spread_ms: tuple[float, float] | None = None
    machine: str | None = None
