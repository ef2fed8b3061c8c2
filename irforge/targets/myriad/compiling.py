"""Makes a MYRIAD target's whole artifact: its blob, the files that go with it, and its figures."""

from typing import Any

from irforge.base.errors import TaskError
from irforge.rules import normalising
from irforge.rules.context import Context
from irforge.rules.lines import inline, table_of
from irforge.rules.products import Artifact, Ir
from irforge.spec.manifest.model import Deployment
from irforge.targets.myriad import blobs, lowering
from irforge.targets.myriad.blob import reading
from irforge.targets.myriad.oak import archives, parsers
from irforge.targets.myriad.shaves import MOST_ON_A_CAMERA

_COPIES = (".tar.xz", ".superblob", ".xml", ".bin")


def _for_a_camera(options: Any) -> bool:
    return bool(options.nn_archive or options.camera)


def _finished(ctx: Context, variant: Deployment, ir: Ir, artifact: Artifact) -> Artifact:
    """Return the artifact in its archive, if one is asked for, and with the figures of its blob's summary."""
    options, summary = variant.target.options, artifact.facts.get("blob", {})
    artifact = archives.added(ctx, variant, ir, artifact) if options.nn_archive else artifact
    work = {name: summary[name] for name in ("stages", "multiply_adds", "bytes_moved") if name in summary}
    work |= {"memory": summary["memory"]["total"]} if "memory" in summary else {}
    too_many = _for_a_camera(options) and max(summary.get("shaves", 0), summary.get("cmx_slices", 0)) > MOST_ON_A_CAMERA
    about = artifact.about | {"work": work, "loads": not too_many}
    return artifact._replace(estimate=summary.get("estimate"), copies=_COPIES, about=about)


def compile(ctx: Context, variant: Deployment, ir: Ir) -> Artifact:
    options = variant.target.options
    if _for_a_camera(options) and (needed := options.cmx_slices or options.shaves or 0) > MOST_ON_A_CAMERA:
        raise TaskError(
            f"The blob would need {needed} shaves or CMX slices, and an OAK's camera leaves {MOST_ON_A_CAMERA} at "
            "most, so it could not be loaded. Lower shaves, or use the target MYRIAD for a pipeline without a camera.",
            key="targets",
        )
    variant = parsers.with_planar_masks(variant, ir) if options.nn_archive else variant
    artifact = blobs.compiled(ctx, variant, ir, superblob=options.superblob)
    return _finished(ctx, variant, ir, lowering.with_lowered_ir(artifact) if options.lowered_ir else artifact)


def adopt(ctx: Context, variant: Deployment, ir: Ir) -> Artifact:
    file = ir.source.files["model.blob"]
    header = reading.header_of(path := ctx.readable(file), file.label)
    assert header
    summary: object = {key: getattr(header, key) for key in ("version", "stages", "shaves", "cmx_slices")}
    if header.major != 5:
        summary = lowering.summary(ctx, reading.facts(path, file.label)[0], file.label)
    if variant.target.options.superblob:
        message = f"{file.label} is compiled already, so no superblob can be made of it. Give its model."
        raise TaskError(message, key="model")
    return _finished(ctx, variant, ir, Artifact({".blob": file}, header.described(), {"options": {}, "blob": summary}))


def check_release(variant: Deployment, ir: Ir) -> None:
    """Refuse a blob that would get a camera's raw pixels, where nothing shows that it was trained on those."""
    model, validate = variant.model, variant.model.validate
    shown = validate.annotation or validate.accuracy_checker or ir.source.archive or not ir.files
    for tensor in (
        normalising.unstated(model, ir.signature) if _for_a_camera(variant.target.options) and not shown else ()
    ):
        raise TaskError(
            f"A camera gives {tensor['name']} pixels from 0 to 255, and nothing says that {model.name} was trained on "
            f"those. In {table_of(model)}, give mean_values and scale_values in mo_params, or labelled data in "
            f"validate. If it does take them as they are, say so:\n"
            f"inputs = {inline([{'name': tensor['name'], 'range': [0, 255]}])}"
        )
