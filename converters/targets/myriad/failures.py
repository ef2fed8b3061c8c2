"""The words for blobs that cannot be read, held or emulated, and for the failures of MYRIAD's tools."""

import re

from ...contracts import Failure, gist

_AREAS = {"input": "inputs", "output": "outputs", "constants": "weights", "bss": "working memory"}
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
"""What each rule of `blob/firmware.py` asks for, in words."""


class BadBlob(Failure):
    """No device could run the blob. `problem` is the rest of a sentence that starts with the blob's name."""

    def __init__(self, problem: str, advice: str = "") -> None:
        super().__init__(f"The blob {problem}.{advice}")
        self.problem = problem


class NotABlob(BadBlob):
    def __init__(self) -> None:
        super().__init__("is not a MYRIAD blob")


class BlobDamaged(BadBlob):
    def __init__(self, detail: str) -> None:
        problem = f"is a damaged MYRIAD blob: {detail}. Compile or copy it again"
        super().__init__(problem, " If irforge has just compiled it, please report this.")


class BlobTooLarge(BadBlob):
    def __init__(self, needed: int, limit: int, areas: dict[str, int]) -> None:
        parts = sorted(((areas[place], name) for place, name in _AREAS.items()), reverse=True)
        shares = ", ".join(f"{size / 2**20:,.0f} for {name}" for size, name in parts if size >= 1 << 20)
        super().__init__(
            f"needs {needed / 2**20:,.0f} MiB ({shares or 'for its batch'}), and no MYRIAD device has more than "
            f"{limit >> 20} MiB. Compile it with a smaller input_shape or batch, U8 inputs, or a smaller model"
        )


class TooManyShaves(BadBlob):
    def __init__(self, shaves: int, slices: int, most_shaves: int, most_slices: int) -> None:
        super().__init__(
            f"needs {shaves} shaves and {slices} slices, and a MYRIAD X has {most_shaves} and {most_slices}. "
            "Compile it with fewer"
        )


class BreaksFirmwareRule(BadBlob):
    """`rule` is a function of `blob/firmware.py`, and `file` the firmware's source, which a camera's log names too."""

    def __init__(self, stage: int, stage_kind: str, shape: list[int], rule: str, file: str) -> None:
        super().__init__(
            f"breaks a rule of the firmware at stage {stage} ({stage_kind} of {shape}): {file} wants "
            f"{FIRMWARE_WANTS[rule]}, and a device would stop there. Build it from its model with irforge. If irforge "
            "did build it, please report this, and cut the model before that layer with mo_params.output"
        )
        self.stage_kind, self.rule = stage_kind, rule


class NotCovered(Failure):
    """The emulator lacks a kind of stage, or a mode of one."""

    def __init__(self, what: str) -> None:
        super().__init__(f"The emulator does not cover {what}. Run the blob on a device.")
        self.what = what


def compiler_failed(text: str, settings: list[str]) -> Failure:
    """Return the failure for what the compiler said. `settings` are the keys that it was given."""
    said = gist(text, 3)
    if key := next((key for key in settings if key in said), None):
        return Failure(f"The MYRIAD compiler does not take {key}: {said}\nCorrect device_config.", "device_config")
    if re.search(r"(?i:allocat)|CMX|value >= 0-\d{7}", said):  # A size of 2 GB or more turns negative in the compiler.
        return Failure(
            "The model does not fit the device's memory. Give it more shaves, or a smaller input_shape. The MYRIAD "
            f"compiler said:\n{said}",
            kind="does not fit",
        )
    layers = re.findall(r"""([^\s"'\[(]+?)~\d+""", text)  # Lowering numbers its layers after a tilde.
    return Failure(f"The MYRIAD compiler cannot take the model. It said:\n{said}", kind="unreadable", suspects=layers)


def camera_failed(camera: str, error: Exception) -> Failure:
    return Failure(
        f"The camera {camera} did not run the blob. Check that it has as many shaves free as the blob needs, and "
        f"enough power. DepthAI said: {gist(error, 2)}"
    )
