"""Holds a validation to the `evidence` that the manifest asks for."""

from irforge.base.errors import TaskError, Unavailable
from irforge.rules.products import Runner
from irforge.spec.manifest.model import Deployment


def asked_for(variant: Deployment) -> str | None:
    """The stronger of what the model and the target ask for."""
    asked = (variant.model.validate.evidence, variant.target.options.evidence)
    return next((level for level in ("device", "emulated") if level in asked), None)


def check(variant: Deployment, runner: Runner, why: str = "") -> None:
    asked, kind = asked_for(variant), variant.target.device.kind
    if asked == "device" and runner.where != "device" and not why:
        message = f'evidence = "device" needs a {kind} device, and none is attached. Attach one, or drop the key.'
        raise Unavailable(message)
    if asked and runner.where == "cpu":
        why = why or f"{kind} has no emulator, and no device is attached. Attach one, or drop the key."
        raise TaskError(f'evidence = "{asked}" needs the artifact itself to run. {why}')
