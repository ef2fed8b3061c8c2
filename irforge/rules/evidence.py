"""Holds a build to the `evidence` that the manifest asks for."""

from irforge.base.errors import Skipped, TaskError, Unavailable
from irforge.rules.products import Runner
from irforge.spec.manifest.model import Deployment, Variant


def _stated(variant: Variant) -> set[str | None]:
    of_the_target = variant.target.options.evidence if isinstance(variant, Deployment) else None
    return {variant.model.validate.evidence, of_the_target} - {None}


def asked_for(variant: Deployment) -> str | None:
    """Return the stronger of what the model and the target ask for, if either needs the artifact itself to run."""
    return next((level for level in ("device", "emulated") if level in _stated(variant)), None)


def is_waived(variant: Variant) -> bool:
    """Say whether the manifest asks for no evidence. Where the model and the target differ, evidence is needed."""
    return _stated(variant) == {"none"}


def may_go_unchecked(variant: Deployment) -> bool:
    return is_waived(variant) or (variant.target.options.optional and not _stated(variant))


def unchecked(variant: Deployment, why: str, *, key: str | None = None) -> Skipped | TaskError:
    """Return what ends a task that has nothing to build or to check. It fails, unless the manifest allows that."""
    return Skipped(why) if may_go_unchecked(variant) else TaskError(why, key=key)


def check(variant: Deployment, runner: Runner, why: str = "") -> None:
    asked, kind = asked_for(variant), variant.target.device.kind
    if asked == "device" and runner.where != "device" and not why:
        message = f'evidence = "device" needs a {kind} device, and none is attached. Attach one, or drop the key.'
        raise Unavailable(message)
    if asked and runner.where == "cpu":
        why = why or f"{kind} has no emulator, and no device is attached. Attach one, or drop the key."
        raise TaskError(f'evidence = "{asked}" needs the artifact itself to run. {why}')
