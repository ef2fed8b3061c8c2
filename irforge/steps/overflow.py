"""Words an FP16 overflow and, on MYRIAD, looks for a line of the manifest that cures it."""

import json
import math
from collections.abc import Callable
from typing import NamedTuple

import msgspec

from irforge.engine.action import Action, File
from irforge.errors import TaskError
from irforge.steps.job import Job
from irforge.steps.products import Artifact, Ir, Json

_HALF_MAX = 65504
_HEADROOM = 4
_ROUNDS = 4
_NO_SCALING = {"MYRIAD_ENABLE_WEIGHTS_ANALYSIS": "NO"}
_HINT = "If the data lacks the model's normalisation, add mean_values and scale_values to mo_params."

Trial = Callable[[Job, Artifact], tuple[list[Json], bool]]
"""Emulates another blob of the model on the same data: its overflows, and whether it passes otherwise."""


class Cure(NamedTuple):
    settings: dict[str, str]
    factors: dict[str, float]


def _listed(overflows: list[Json]) -> str:
    by_layer = {overflow["layer"]: overflow for overflow in reversed(overflows)}
    layers = [by_layer[layer] for layer in dict.fromkeys(overflow["layer"] for overflow in overflows)]
    parts = [
        f"{own['layer']} ({own['peak']:.3g}{' in the sum before its final scale' * own['inside']} on {own['sample']})"
        for own in layers[:3]
    ]
    return ", ".join(parts) + (f" and {len(layers) - 3} more" if len(layers) > 3 else "")


def _message(job: Job, overflows: list[Json]) -> str:
    limit = f"{job.target.device.kind} holds values up to {_HALF_MAX}"
    return f"FP16 overflow: {limit}, and that is passed in {_listed(overflows)}."


def scanned(job: Job, ir: Ir, model: dict[str, File], streams: dict[str, File]) -> list[str]:
    """Where nothing can look inside the artifact, the IR's own activations tell."""
    found = job.run(Action("ir.overflow", "openvino", model | streams, {"signature": ir.signature})).data["overflows"]
    return [f"{_message(job, found)} {_HINT}"] if found else []


def _named(job: Job, artifact: Artifact, overflows: list[Json]) -> list[Json]:
    from irforge.targets import myriad

    layers = myriad.names(job, artifact)["layers"] if overflows else []

    def name(overflow: Json) -> str:
        if overflow["stage"] < 0:
            return f"the input {overflow['kind']}"
        if not layers:
            return f"stage {overflow['stage']}, {overflow['kind']}"
        return str(layers[overflow["stage"]][overflow["beside"]].split("~")[0])

    return [overflow | {"layer": name(overflow)} for overflow in overflows]


def _with(job: Job, cure: Cure) -> Job:
    """The job as it would be if the manifest had the cure."""
    replace, device = msgspec.structs.replace, job.target.device.name
    target = replace(job.target, config=job.target.config | {device: job.target.config.get(device, {}) | cure.settings})
    model = replace(job.model, table=replace(job.model.table, rescale=job.model.table.rescale | cure.factors))
    return Job(job.build, replace(job.work, model=model, target=target))


def _stronger(job: Job, cure: Cure, overflows: list[Json]) -> Cure:
    """Layers whose own values are too large come first, as rescaling them may end the sums' overflow too."""
    if values := [overflow for overflow in overflows if not overflow["inside"]]:
        overflows = values
    elif not cure.settings:
        return cure._replace(settings=_NO_SCALING)
    factors = job.model.table.rescale | cure.factors
    needed: dict[str, float] = {}
    for overflow in overflows:
        factor = 2 ** math.ceil(math.log2(overflow["peak"] * _HEADROOM / _HALF_MAX))
        needed[overflow["layer"]] = max(needed.get(overflow["layer"], 1), factor * factors.get(overflow["layer"], 1))
    return cure._replace(factors=cure.factors | needed)


def _inline(table: Json) -> str:
    import tomlkit

    pairs = (
        f"{tomlkit.key(key).as_string()} = {_inline(value) if isinstance(value, dict) else json.dumps(value)}"
        for key, value in table.items()
    )
    return f"{{ {', '.join(pairs)} }}"


def _lines(job: Job, cure: Cure) -> str:
    table, lines = job.model.table, []
    if cure.settings and isinstance(table.device_config, str):
        lines += [
            f'# and in {table.device_config}, under MYRIAD: {key}: "{text}"' for key, text in cure.settings.items()
        ]
    elif cure.settings:
        config = table.device_config if isinstance(table.device_config, dict) else {}
        lines.append(f"device_config = {_inline(config | {'MYRIAD': config.get('MYRIAD', {}) | cure.settings})}")
    if cure.factors:
        lines.insert(0, f"rescale = {_inline(table.rescale | cure.factors)}")
    return "\n".join(lines)


def _cured(job: Job, ir: Ir, overflows: list[Json], trial: Trial) -> str:
    from irforge.targets import myriad

    outputs = {tensor["name"] for tensor in ir.signature["outputs"]}
    if any(own["stage"] < 0 or (own["layer"] in outputs and not own["inside"]) for own in overflows):
        return f"Inputs and outputs cannot be rescaled, so no line of the manifest cures it. {_HINT}"
    cure = Cure({}, {})
    for _ in range(_ROUNDS):
        cure = _stronger(job, cure, overflows)
        variant = _with(job, cure)
        try:
            artifact = myriad.compile(variant, ir)
        except TaskError as error:
            return f"No line of the manifest cures it. {error} {_HINT}"
        overflows, passes = trial(variant, artifact)
        if passes and not overflows:
            where = f"[models.{job.model.name}]" if job.model.name.isidentifier() else "the model's table"
            return f"With this in {where} the blob passes by emulation:\n{_lines(job, cure)}"
        if not overflows:
            return f"This in the model's table ends the overflow, but the blob still fails:\n{_lines(job, cure)}"
        overflows = _named(variant, artifact, overflows)
    return f"No line of the manifest that was tried cures it. {_HINT}"


def emulated(job: Job, ir: Ir, artifact: Artifact, overflows: list[Json], trial: Trial) -> list[str]:
    if not overflows:
        return []
    named = _named(job, artifact, overflows)
    rebuilds = artifact.lowered and not job.target.options.archive
    advice = _cured(job, ir, named, trial) if rebuilds else "Check that the data has the range that the blob expects."
    return [f"{_message(job, named)} {advice}"]
