"""Names the layers in which a blob overflows FP16, and looks for a line of the manifest that cures it."""

from irforge.base.errors import TaskError
from irforge.converters.targets.myriad.contracts import StageOverflow
from irforge.converters.validate.compare.contracts import LayerOverflow
from irforge.formats.ir.examiner import source_layers
from irforge.rules.products import Artifact
from irforge.targets.myriad import blame, blobs, cures, emulation, gains
from irforge.targets.myriad.kept import kept
from irforge.validate.bench import Bench
from irforge.validate.cures import Cure
from irforge.validate.examiner import NORMALISE, Examiner
from irforge.validate.measuring import Subject

_OTHER_RANGES = (
    "The blob's gains were chosen on samples with smaller values. Give calibration data like the validation's."
)


def _at_a_port(artifact: Artifact, overflows: list[StageOverflow]) -> bool:
    values = (place for place in overflows if not place["inside"])
    return any(
        place["stage"] < 0 or gains.gives_an_output(artifact, place["stage"], place["beside"]) for place in values
    )


def named(artifact: Artifact, overflows: list[StageOverflow]) -> list[LayerOverflow]:
    def name(overflow: StageOverflow) -> str:
        if overflow["stage"] < 0:
            return f"the input {overflow['kind']}"
        if not kept(artifact).names["layers"]:
            return f"stage {overflow['stage']}, {overflow['kind']}"
        return gains.layer_at(artifact, overflow["stage"], overflow["beside"])

    return [{"layer": name(o), "peak": o["peak"], "inside": o["inside"], "sample": o["sample"]} for o in overflows]


def _stronger(cure: Cure, subject: Subject, overflows: list[StageOverflow]) -> Cure | None:
    """Return the next cure to try. Gains follow the ranges that were measured, so only other ranges cure a sum."""
    model = subject.variant.model
    if calibrating := cures.calibrating(model):
        return cure._replace(keys=cure.keys | calibrating.keys)
    peaks = [(layer["layer"], layer["peak"]) for layer in named(subject.artifact, overflows) if not layer["inside"]]
    factors = gains.stronger(subject.artifact.facts.get("rescale", model.table.rescale), peaks)
    return cure._replace(keys=cure.keys | {"rescale": model.table.rescale | factors}) if peaks else None


def _cured(bench: Bench, subject: Subject, overflows: list[StageOverflow], examiner: Examiner, *, in_fp32: bool) -> str:
    cure = Cure(in_fp32=True) if in_fp32 else _stronger(Cure(), subject, overflows)
    for _ in range(gains.ROUNDS):
        if not cure:
            return _OTHER_RANGES
        try:
            other = cure.applied(bench.ctx, subject)
        except TaskError as error:
            return f"No line of the manifest cures it. {error} {NORMALISE}"
        done = bench.run(other, emulation.emulator(bench.ctx, other.artifact)._replace(examiner=examiner))
        if overflows := done.inferred["overflows"]:
            cure = _stronger(cure, other, overflows)
        elif bench.judged(other, done).problems:
            return (
                f"This in the model's table ends the overflow, but the blob still fails:\n{cure.lines(subject.variant)}"
            )
        else:
            return cure.advice(subject, "the blob passes by emulation")
    return f"No line of the manifest that was tried cures it. {NORMALISE}"


def advice(bench: Bench, subject: Subject, overflows: list[StageOverflow], examiner: Examiner) -> str:
    if not blobs.compiled_here(subject.variant, subject.artifact):
        return "Check that the data has the range that the blob expects."
    if _at_a_port(subject.artifact, overflows):
        return f"Inputs and outputs cannot be rescaled, so no line of the manifest cures it. {NORMALISE}"
    clipped = blame.clipping(subject, source_layers(bench.ctx, subject))
    return f"{clipped} {_cured(bench, subject, overflows, examiner, in_fp32=bool(clipped))}".lstrip()
