"""The runners that emulate a blob."""

from irforge.converters.contracts import Nothing
from irforge.converters.targets.myriad.contracts import EMULATE, EMULATE_UNROUNDED, Grain
from irforge.engine.action import Action, File
from irforge.rules.context import Context
from irforge.rules.products import Artifact, Runner


def warm(module: str) -> tuple[str, ...]:
    """Return the imports for an action that emulates. numba compiles in the last, where it may save what it makes."""
    return ("runtime.streams", module, "targets.myriad.emulator.arithmetic")


def emulator(ctx: Context, artifact: Artifact) -> Runner:
    """Return the emulator's runner. It is bound to the processor, whose order of summing can move a result one step."""
    files = {"model.blob": artifact.files[".blob"]}
    action = Action.of(
        EMULATE, "openvino-numba", files, Nothing(), host={"CPU": ctx.host("CPU")}, warm=warm(EMULATE.kind)
    )
    return Runner(action, "proxy", "emulated", ran_on="emulator")


def unrounded(blob: File, noisy: list[str], seed: int = 0) -> Runner:
    """Return the runner for the compiler's blob with no rounding, and with one level of noise in these pictures."""
    action = Action.of(EMULATE_UNROUNDED, "openvino", {"model.blob": blob}, Grain(pictures=noisy, seed=seed))
    return Runner(action, "proxy", "emulated", ran_on="emulator")
