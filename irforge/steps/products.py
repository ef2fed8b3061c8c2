"""What one step hands to the next."""

from typing import TYPE_CHECKING, Any, Literal, NamedTuple

if TYPE_CHECKING:
    from irforge.engine.action import Action, File, Result
    from irforge.frameworks.base import Source

Json = dict[str, Any]


class Ir(NamedTuple):
    files: dict[str, "File"]
    """model.xml and model.bin; none if the source is a blob."""
    signature: Json
    """Inputs, outputs, built-in preprocessing and state, as `converters/ir/signature.py` describes them."""
    source: "Source"
    converter: str
    unquantised: dict[str, "File"] | None = None

    @property
    def plain(self) -> dict[str, "File"]:
        """The IR before any quantisation."""
        return self.unquantised or self.files


class Artifact(NamedTuple):
    files: dict[str, "File"]
    """By what follows the model's name in the output folder, such as ".blob". None where the IR itself runs."""
    tensors: Json
    """`inputs` and `outputs` as the artifact takes and gives them."""
    facts: Json
    """Device options and what the compiler reports, for the .json."""
    lowered: dict[str, "File"] | None = None
    is_source: bool = False
    """Made from the source and not from the IR, so without the IR's built-in preprocessing."""
    calibrated_on: int | None = None
    """For a compiler that quantises: how many samples it took, which the gate then leaves out."""


class Runner(NamedTuple):
    """How to measure an artifact."""

    action: "Action"
    """The validate step adds the data and the scoring options."""
    evidence: Literal["device", "proxy"]
    arithmetic: Literal["FP32", "FP16", "INT8", "emulated"] = "FP32"
    """Of the run itself; it sets the default tolerance."""
    half_model: dict[str, "File"] | None = None
    """For a device that computes in FP16: the IR to scan for overflow."""
    second_opinion: "Action | None" = None
    """Another proxy, for when the first has faults of its own."""
    reshaping: "Action | None" = None
    """Runs the IR, for data of other shapes than the blob's."""
    ran_on: Literal["emulator"] | None = None
    """For a proxy that runs the artifact's own bytes."""
    fallback: "Runner | None" = None
    """For when the emulator does not cover the blob."""
    ranges: "Action | None" = None
    """For a device that cannot be looked into: an emulation that looks for overflow, in place of `half_model`."""

    @property
    def where(self) -> Literal["device", "emulator", "cpu"]:
        return "device" if self.evidence == "device" else self.ran_on or "cpu"


def ir_files(result: "Result", label: str = "the IR") -> dict[str, "File"]:
    return {name: result.file(name, label) for name in ("model.xml", "model.bin")}
