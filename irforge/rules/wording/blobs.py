"""Lowering and compiling for MYRIAD, and blobs that cannot be read, held or emulated."""

from irforge.base import contracts as said
from irforge.base.errors import DoesNotFit, TaskError, UnreadableModel, did_you_mean
from irforge.rules.wording import vendors

_AREAS = {"input": "inputs", "output": "outputs", "constants": "weights", "bss": "working memory"}
_OAK_SHAVES = {"1080p": 13, "4K": 10}
"""What an OAK's colour camera leaves free at each resolution."""
MOST_ON_AN_OAK = max(_OAK_SHAVES.values())
FIRMWARE_WANTS = {
    "accelerator_order": "tensors of three or four axes whose channels are not innermost",
    "aligned": "addresses that are multiples of 16",
    "arithmetic_types": "FP16, or integers in one of a few operations with no activation",
    "axis_fits": "an axis that fits a shave's memory",
    "best_fit": "a k whose values and indices fit a shave's memory twice",
    "broadcasts": "inputs that broadcast to the output",
    "channels_fit": "weights for each channel that fit half of a shave's memory",
    "compact_output": "no gaps in the output but those that align its lines",
    "convolution_fits": "a tile and weights that fit the accelerator's blocks",
    "dense": "tensors without gaps",
    "dense_if_interleaved": "no gaps in an interleaved tensor",
    "dense_input": "an input without gaps",
    "dense_lines": "no gaps along the innermost axis",
    "dense_output": "an output without gaps",
    "even_planes": "no gaps between planes",
    "few_regions": "at most 1,024 regions",
    "image_size": "three or four values that describe the image",
    "integer_indices": "indices that are 32-bit integers",
    "is_sorted": "a sorted result, unless k is 1",
    "kernel_unlike_input": "a stride above 1 where the kernel has the input's size",
    "matrices": "tensors of two to four axes, of which the first is not transposed",
    "nearest": "the nearest neighbour",
    "not_global": "a maximum of a whole plane to be a global pooling",
    "one_item": "a batch of 1",
    "picture": "a planar or an interleaved picture",
    "picture_or_table": "a planar or an interleaved picture, or a table",
    "planar": "planar tensors",
    "planar_if_onnx": "a planar picture for the mode linear_onnx",
    "pooling_fits": "a tile that fits the accelerator's blocks",
    "same_but_for_the_axis": "indices with the input's shape, except along the axis",
    "same_channels": "as many channels in the output as in the input",
    "same_order": "one memory order for the input and the output",
    "same_shape": "one shape for the input and the output",
    "same_strides": "equal strides for the input and the output",
    "same_type": "one type for the input and the output",
    "several_scores": "more than one score",
    "vector_fits": "at most 256 inputs in each of the accelerator's blocks",
    "windows_inside": "no window that lies wholly in the padding",
}
"""By rule of `converters/targets/myriad/blob/firmware.py`."""


def _too_large(needed: int, limit: int, areas: dict[str, int]) -> str:
    parts = sorted(((areas[place], name) for place, name in _AREAS.items()), reverse=True)
    shares = ", ".join(f"{size / 2**20:,.0f} for {name}" for size, name in parts if size >= 1 << 20)
    return (
        f"needs {needed / 2**20:,.0f} MiB ({shares or 'for its batch'}), and no MYRIAD device has more than "
        f"{limit >> 20} MiB. Compile it with a smaller input_shape or batch, U8 inputs, or a smaller model"
    )


def bad_blob(name: str, problem: said.BadBlob) -> str:
    match problem:
        case said.BlobCutShort(_, None):
            what = "is cut short inside its header. Download or copy it again"
        case said.BlobCutShort(size, declared):
            what = f"is cut short: {size:,} of {declared:,} bytes. Download or copy it again"
        case said.BlobVersion(5, minor):
            what = (
                f"is a blob of version 5.{minor}, which describes its stages differently, and only version 6.0 can be "
                "read. Compile it again from its model"
            )
        case said.BlobVersion(major, minor):
            what = f"is a blob of version {major}.{minor}, which cannot be read. Compile it again"
        case said.BlobDamaged(detail):
            what = f"is a damaged MYRIAD blob: {detail}. Compile or copy it again"
        case said.BlobTooLarge(needed, limit, areas):
            what = _too_large(needed, limit, areas)
        case said.TooManyShaves(shaves, slices, most_shaves, most_slices):
            what = (
                f"needs {shaves} shaves and {slices} slices, and a MYRIAD X has {most_shaves} and {most_slices}. "
                "Compile it with fewer"
            )
        case said.BreaksFirmwareRule(stage, kind, shape, rule, file):
            what = (
                f"breaks a rule of the firmware at stage {stage} ({kind} of {shape}): {file} wants "
                f"{FIRMWARE_WANTS.get(rule, rule)}, and a device would stop there. Build it from its model with "
                "irforge. If irforge did build it, please report this, and cut the model before that layer with "
                "mo_params.output"
            )
        case _:
            what = "is not a MYRIAD blob"
    return f"{name} {what}."


def oak_warning(shaves: int) -> str | None:
    """If an OAK that is using its camera has too few shaves left."""
    if not (short := [f"{free} at {mode}" for mode, free in _OAK_SHAVES.items() if shaves > free]):
        return None
    return (
        f"The blob needs {shaves} shaves, and an OAK's camera leaves only {' and '.join(short)}. "
        "For an OAK use shaves = 6; a stick has all 16."
    )


def not_covered(told: said.Told) -> str:
    missing = said.Failure.heard(told)
    what = missing.what if isinstance(missing, said.NotCovered) else "this artifact, which is no plain MYRIAD blob"
    return f"The emulator does not cover {what}"


def _compiler(text: str, settings: list[str]) -> TaskError:
    gist = vendors.gist(text, 3)
    if key := vendors.refused_setting(text, settings):
        message = f"The MYRIAD compiler does not take {key}: {gist}\nCorrect device_config."
        return TaskError(message, key="device_config")
    if vendors.myriad_memory(text):
        advice = "Give it more shaves, or a smaller input_shape."
        return DoesNotFit(f"The model does not fit the device's memory. {advice} The MYRIAD compiler said:\n{gist}")
    return UnreadableModel(f"The MYRIAD compiler cannot take the model. It said:\n{gist}").of(
        vendors.lowered_layers(text)
    )


def _no_equivalent(layers: dict[str, list[str]]) -> TaskError:
    lines = ["MYRIAD has no equivalent of these operations, in the form that they have here:"]
    for kind, names in layers.items():
        more = f" and {len(names) - 8} more" if len(names) > 8 else ""
        lines.append(f"  {kind}: {', '.join(list(dict.fromkeys(names))[:8])}{more}")
    return UnreadableModel("\n".join(lines)).of(name for names in layers.values() for name in names)


def error(failure: said.Failure) -> TaskError | None:
    match failure:
        case said.BlobDamaged():
            return TaskError(f"{bad_blob('The blob', failure)} If irforge has just compiled it, please report this.")
        case said.BadBlob():
            return TaskError(bad_blob("The blob", failure))
        case said.NotCovered():
            return TaskError(f"{not_covered(failure.told())}. Run the blob on a device.")
        case said.MyriadCompilerFailed(text, settings):
            return _compiler(text, settings)
        case said.ShapesRefused(text, shapes):
            message = f"The model's layers do not fit the shapes {shapes}. Give it the ones that it was made for."
            return TaskError(f"{message} OpenVINO said:\n{vendors.gist(text, 2)}", key="mo_params")
        case said.NoEquivalent(layers):
            return _no_equivalent(layers)
        case said.InterpolatingPooling(layer):
            return UnreadableModel(f"MYRIAD would average in the PSROIPooling {layer}, which interpolates.").of([layer])
        case said.OutputIsInput(name, others):
            advice = "Leave that output out with mo_params.output."
            if others:
                advice = f'List the inputs in mo_params.input, this one as "{others[0]}".'
            return TaskError(f'A blob cannot have an input and an output that are both named "{name}". {advice}')
        case said.NoLayerWithWeights(name, near):
            message = f'The model has no layer "{name}" with weights.{did_you_mean(name, near)}'
            return TaskError(f"{message} A failure from rounding names the layers.", key="precise")
        case said.NoLayerToRescale(name, near):
            message = f'The model has no layer "{name}" to rescale.{did_you_mean(name, near)}'
            return TaskError(f"{message} An overflow names the layers.", key="rescale")
    return None
