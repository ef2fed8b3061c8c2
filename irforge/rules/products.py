"""What one stage hands to the next."""

from typing import Any, Generic, Literal, NamedTuple, TypeVar

from irforge.base.contracts import Form, Inferred, Nothing, Ports, Signature
from irforge.engine.action import Action, File, Files, Result
from irforge.formats.nn_archive import Packed
from irforge.targets.myriad.contracts import BlobNames

Product = TypeVar("Product")
Arithmetic = Literal["FP32", "FP16", "INT8", "emulated"]
Where = Literal["device", "emulator", "cpu"]


class Tool(NamedTuple):
    """A module of `converters/`, the toolchain that it runs in, and the imports to do ahead of it."""

    kind: str
    toolchain: str
    warm: tuple[str, ...] = ()
    traces: bool = False
    """It can show its layers, so that a mismatch can be followed to the first one."""
    fits: bool = False
    """It can tell which input shapes suit the weights, for a source that does not convert without one."""


class Source(NamedTuple):
    files: Files
    """Under the fixed names that the converters expect."""
    form: Form
    reference: Tool | None
    """Runs the original."""
    mo_toolchain: str = "mo"
    mo_warm: str | None = None
    """The function of `mo/warm.py` that loads Model Optimizer's Python front end for it."""
    made_for: str | None = None
    """The kind of device, for a blob that says so itself."""
    export: Tool | None = None
    """A module of `converters/exports/`, for a source that OpenVINO cannot read as it is."""
    outline: Tool | None = None
    """A module of `converters/outlines/`, which lists the layers, so that irforge can look for a cut that builds."""
    packed: Packed | None = None
    wrong_in_mo: str | None = None
    """What it is, if Model Optimizer would convert it wrongly with no error."""


class Ir(NamedTuple):
    files: Files
    """model.xml and model.bin; none if the source is a blob."""
    signature: Signature
    """It has no tensors for a blob that only its device can read."""
    source: Source
    converter: str
    unquantised: Files | None = None

    @property
    def plain(self) -> Files:
        """The IR before any quantisation."""
        return self.unquantised or self.files


class Artifact(NamedTuple):
    files: Files
    """By what follows the model's name in the output folder, such as ".blob". None where the IR itself runs."""
    tensors: Ports
    """As the artifact takes and gives them."""
    facts: dict[str, Any]
    """Device options and what the compiler reports, for the .json."""
    lowered: Files | None = None
    is_source: bool = False
    """Made from the source and not from the IR, so without the IR's built-in preprocessing."""
    calibrated_on: int | None = None
    """How many samples its compiler calibrated on. The gate leaves those out."""
    restoring: Action[Nothing] | None = None
    """For one that has other outputs than the IR: what makes the IR's of them."""
    others: "dict[str, Artifact]" = {}
    """Further blobs that it holds and that must pass too, each by what to call it."""
    before_gains: File | None = None
    """A MYRIAD blob as the compiler wrote it. Without the device's rounding, only this gives the model's result."""
    names: BlobNames = {"layers": [], "tensors": []}
    """The lowered IR's, for the stages and tensors of a blob. None are known unless the wheel's compiler made it."""


UNBUILT = Artifact({}, {"inputs": [], "outputs": []}, {})
"""It stands in where an IR or a source is scored before anything is compiled."""


class Runner(NamedTuple):
    """How to run an artifact. Validation adds the data, the signature and the tensors to each action."""

    action: Action[Inferred]
    evidence: Literal["device", "proxy"]
    arithmetic: Arithmetic = "FP32"
    """Of the run itself; it sets the default tolerance."""
    half_model: Files | None = None
    """For a device that computes in FP16: the IR to scan for overflow."""
    second_opinion: Action[Inferred] | None = None
    """Another proxy, for when the first has faults of its own."""
    reshaping: Action[Inferred] | None = None
    """Runs the IR, for data of other shapes than the blob's."""
    ran_on: Literal["emulator"] | None = None
    """For a proxy that runs the artifact's own bytes."""
    fallback: "Runner | None" = None
    """For when the emulator does not cover the blob."""
    ranges: Action[Inferred] | None = None
    """For a device that cannot be looked into: an emulation that looks for overflow, in place of `half_model`."""

    @property
    def where(self) -> Where:
        return "device" if self.evidence == "device" else self.ran_on or "cpu"


class Report(NamedTuple):
    """What a stage that passes a verdict adds to its entry of last-run.json, whether it passes or fails."""

    evidence: Literal["device", "proxy", "none"]
    ran_on: Where | None
    metrics: dict[str, float | None]
    source_metrics: dict[str, float | None]
    detail: dict[str, Any]
    figures: File
    """Plots and pictures, for the HTML report. `irforge diff` compares the outputs that its action read."""
    thresholds: str
    """No action sees these, so they are compared apart to say why a verdict was passed again."""


class Made(NamedTuple, Generic[Product]):
    """What a rule returns."""

    product: Product
    files: dict[str, File | bytes] = {}
    """To place in the stage's folder, by suffix."""
    skipped: str | None = None
    """Why the task has no output of its own, although later tasks can go on."""
    report: Report | None = None
    problems: list[str] = []
    """They fail the task."""
    about: dict[str, Any] | None = None
    """Of an artifact, for its entry of last-run.json: the fields of `run/about.py` that a rule knows."""


def ir_files(result: Result[Any], label: str = "the IR") -> Files:
    return {name: result.file(name, label) for name in ("model.xml", "model.bin")}


def stream(result: Result[Any], name: str, label: str) -> Files:
    """One of an action's streams as an input for the next, if it wrote it."""
    present = f"{name}.stream" in result.entry.files
    return {f"streams/{name}.stream": result.file(f"{name}.stream", label)} if present else {}
