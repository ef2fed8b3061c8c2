"""`superblob`: the blobs for all shave counts, in one file."""

from concurrent.futures import ThreadPoolExecutor

from irforge.base.errors import DoesNotFit, TaskError, UnreadableModel
from irforge.converters.contracts import Nothing
from irforge.converters.targets.myriad.blob import superblob
from irforge.converters.targets.myriad.contracts import MYRIAD_COMPILE, SUPERBLOB
from irforge.engine.action import Action
from irforge.rules.context import Context
from irforge.rules.products import Artifact, Ir
from irforge.spec.manifest.model import Deployment
from irforge.targets.myriad import gains
from irforge.targets.myriad.kept import kept
from irforge.targets.myriad.lowering import compilation, for_shaves


def added(ctx: Context, variant: Deployment, ir: Ir, artifact: Artifact) -> Artifact:
    def compiled(shaves: int) -> Artifact:
        request = compilation(artifact.tensors, artifact.facts["options"] | for_shaves(shaves, shaves))
        try:
            result = ctx.run(Action.of(MYRIAD_COMPILE, "myriad", kept(artifact).lowered or {}, request))
        except TaskError as error:
            message = f"A superblob needs every number of shaves, and the model does not compile for {shaves}."
            kind = DoesNotFit if isinstance(error, DoesNotFit | UnreadableModel) else TaskError
            raise kind(f"{message} Drop superblob.\n{error}", log=error.log) from None
        tuned = gains.tuned(ctx, variant, ir, artifact.tensors, plain := result.file("model.blob", "the blob"))
        files = {".blob": tuned.file("model.blob", "the blob")}
        return artifact._replace(files=files, kept=kept(artifact)._replace(before_gains=plain))

    with ThreadPoolExecutor(len(superblob.SHAVES)) as pool:  # The engine admits as many as there are jobs.
        blobs = dict(zip(superblob.SHAVES, pool.map(compiled, superblob.SHAVES), strict=True))
    files = {f"{shaves}.blob": blob.files[".blob"] for shaves, blob in blobs.items()}
    packed = ctx.run(Action.of(SUPERBLOB, "openvino", files, Nothing())).file("model.superblob", "the superblob")
    usual, others = blobs[superblob.DEFAULT], {}
    if usual.files[".blob"].digest != artifact.files[".blob"].digest:
        others[f"the superblob's default, for {superblob.DEFAULT} shaves,"] = usual
    return artifact._replace(files=artifact.files | {".superblob": packed}, kept=kept(artifact)._replace(others=others))
