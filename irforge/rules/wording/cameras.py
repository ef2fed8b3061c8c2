"""OAK cameras, and their archives."""

from irforge.base.errors import TaskError, Unavailable
from irforge.rules.wording import said, vendors


def error(failure: said.OldFailure) -> TaskError | None:
    match failure:
        case said.CameraFailed(text, camera, "open"):
            return Unavailable(
                f"The camera {camera} cannot be opened. Check its cable or address and your udev rules, and close any "
                f"program that is using it. DepthAI said: {vendors.gist(text, 1)}"
            )
        case said.CameraFailed(text, camera):
            advice = "Check that it has as many shaves free as the blob needs, and enough power."
            return TaskError(
                f"The camera {camera} did not run the blob. {advice} DepthAI said: {vendors.gist(text, 2)}"
            )
        case said.OtherChip(camera, platform):
            return Unavailable(f"The camera {camera} has an {platform} chip, and blobs run only on RVC2. Name another.")
    return None
