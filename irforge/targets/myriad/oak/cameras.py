"""`camera`: validation runs on an OAK, through DepthAI."""

import importlib.metadata
import re

from irforge.base.errors import Unavailable
from irforge.converters.targets.myriad.contracts import CAMERA_RUN, CameraRun
from irforge.engine.action import Action
from irforge.rules.context import Context
from irforge.rules.products import Artifact, Runner
from irforge.spec.manifest.model import Deployment

_OLDEST = (3, 12)
"""The oldest DepthAI that serves. Earlier ones ignore an archive's resize_mode, and before 3.9 its strides too."""
_INSTALL = "Install DepthAI 3.12 or a later 3.x beside irforge: pip install 'irforge[oak]'."


def _has_depthai(ctx: Context) -> bool:
    if ctx.interpreter("oak"):
        return True
    versions = (re.findall("[0-9]+", found.version) for found in importlib.metadata.distributions(name="depthai"))
    return any(_OLDEST <= tuple(map(int, version)) < (4,) for version in versions)


def runner(ctx: Context, variant: Deployment, artifact: Artifact) -> Runner | None:
    """Return the runner for a camera, if there is one. A camera on the network is used only if it is named."""
    camera, usb = getattr(variant.target.options, "camera", False), ctx.host("MYRIAD")
    if camera and not (usb["sticks"] or usb.get("cameras")) and usb.get("busy") and not isinstance(camera, str):
        ctx.note(f"The device at the USB port {usb['busy'][0]} is in use by another program, so it was left alone.")
    if camera is True:
        camera = next(iter([*usb.get("cameras", ()), *usb["sticks"]]), False)
        if camera and not _has_depthai(ctx):
            ctx.note(f"A device is attached at the USB port {camera}. To run on it as a camera: {_INSTALL}")
            return None
    if not isinstance(camera, str):
        return None
    if not _has_depthai(ctx):
        raise Unavailable(f'camera = "{camera}" needs DepthAI. {_INSTALL}', key="targets")
    files, request = {"model.blob": artifact.files[".blob"]}, CameraRun(camera=camera)
    action = Action.of(
        CAMERA_RUN, "oak", files, request, host={"MYRIAD": "attached"}, device=f"MYRIAD.{camera}", network=True
    )
    return Runner(action, "device", "FP16")
