"""The compile stage: the IR becomes a target's artifact, with a .json that says how to feed it."""

from pathlib import Path

import msgspec

from irforge.base.version import __version__
from irforge.rules import evidence, targets
from irforge.rules.context import Context
from irforge.rules.products import Artifact, Ir, Made
from irforge.spec.manifest.model import Deployment
from irforge.stages import sidecar
from irforge.validate.data import labels


def places_nothing(ctx: Context, variant: Deployment) -> bool:
    return variant.precision not in variant.target.precisions and evidence.may_go_unchecked(variant)


def _artifact(ctx: Context, variant: Deployment, ir: Ir) -> Artifact:
    kind = variant.target.device.kind
    family = targets.family(kind)
    if variant.precision not in family.precisions:
        taken = " or ".join(family.precisions)
        why = f"{kind} takes {taken} models, not {variant.precision}, so nothing is built for {variant.target.name}."
        raise evidence.unchecked(variant, f"{why} Build {taken} too, or leave that target out.", key="precisions")
    if ir.files:
        return family.compile(ctx, variant, ir)
    made_for = ir.source.made_for
    if (made_for or kind) != kind or not family.adopt or (kind == "MYRIAD" and not made_for):
        label = ir.source.files["model.blob"].label
        why = f"{label} is compiled already, {f'for {made_for}' if made_for else f'and not for {kind}'}."
        raise evidence.unchecked(variant, f"{why} List only its own device in the model's targets.", key="model")
    return family.adopt(ctx, variant, ir)


def description(ctx: Context, variant: Deployment, ir: Ir, artifact: Artifact, name: str) -> sidecar.Json:
    """`name` is that of its files."""
    return {
        "schema": 1,
        "model": name,
        "precision": variant.precision,
        "target": variant.target.name,
        "device": str(variant.target.device),
        **sidecar.interface(ir.signature, artifact.tensors, built_in=not artifact.is_source),
        **artifact.facts,
        "converter": ir.converter,
        "toolchains": {"irforge": __version__} | sidecar.versions(ctx),
        "hashes": {
            "files": {name + suffix: file.digest for suffix, file in artifact.files.items()},
            "ir": {name + Path(staged).suffix: file.digest for staged, file in ir.files.items()},
        },
    }


def run(ctx: Context, variant: Deployment, ir: Ir) -> Made[Artifact]:
    artifact = _artifact(ctx, variant, ir)
    about = sidecar.about(ir, artifact, labels.for_outputs(ctx, variant.model, ir.signature))
    if not artifact.files:
        return Made(artifact, skipped=f"{variant.target.device.kind} has no blob; validation runs the IR.", about=about)
    text = msgspec.json.format(msgspec.json.encode(description(ctx, variant, ir, artifact, variant.model.name)))
    return Made(artifact, {**artifact.files, ".json": text + b"\n"}, about=about)
