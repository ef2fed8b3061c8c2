"""Describe each kind of stage: its number, its parameters and what its buffers are, as the compiler serialises them.

A parameter is `name`, a 32-bit integer, or `name:code` with `f` for a float, `e` for a half, and `n` for a number of
the first buffer's type. After the code, `*` makes it a list that starts with its length, and `+` a list of all that is
left. A parameter that ends in `?` is absent from the blobs of some releases.

Buffers have a letter each: `i` is read, `o` is written, and `t` is scratch. `*` repeats the letter before it for as
many buffers as the rest leave over, which may be none.
"""

from __future__ import annotations

from typing import NamedTuple


class Kind(NamedTuple):
    name: str
    parameters: str = ""
    buffers: str = "io"
    unit: str = "shave"


_WINDOW = "kernel_x kernel_y stride_x stride_y pad_x pad_y"
_CONVOLUTION = (f"{_WINDOW} dilation_x dilation_y", "ioit*")
_POOLING = (f"{_WINDOW} exclude_pad", "io")
_RELU = ("has_bias slope:f", "ioi*")
_LRN = ("size k:e alpha:e beta:e unused:e", "io")
_ELEMENTWISE = ("first:n second:n then slope:n low:n high:n", "ioii")
_REDUCTION = ("keep_dims", "ioi")

ACCELERATOR, LOOP_START, LOOP_END = 38, 119, 120

KINDS = {
    0: Kind("Convolution", *_CONVOLUTION),
    1: Kind("MaxPool", *_POOLING),
    2: Kind("AvgPool", *_POOLING),
    3: Kind("SoftMax", "axis"),
    4: Kind("FullyConnected", "", "ioi"),
    5: Kind("None", "", ""),
    6: Kind("Relu", *_RELU),
    8: Kind("DepthwiseConvolution", *_CONVOLUTION),
    9: Kind("Bias", "", "ioi"),
    10: Kind("PRelu", "", "ioi"),
    11: Kind("LRN", *_LRN),
    12: Kind("Sum", *_ELEMENTWISE),
    13: Kind("Product", *_ELEMENTWISE),
    14: Kind("Max", *_ELEMENTWISE),
    15: Kind("Scale", "", "ioi"),
    18: Kind("InnerLRN", *_LRN),
    19: Kind("Copy", unit="dma"),
    20: Kind("Sigmoid"),
    21: Kind("Tanh"),
    22: Kind("Deconvolution", _WINDOW, "ioit*"),
    23: Kind("Elu", "alpha:f"),
    26: Kind("Power", "offset:f scale:f power:f"),
    28: Kind("Tile", "axis tiles"),
    29: Kind("RegionYolo", "classes coords num mask_size do_softmax"),
    30: Kind("ReorgYolo", "stride"),
    34: Kind("Permute", "order:i+"),
    35: Kind("Normalize", "across_spatial channel_shared eps:f", "ioi"),
    37: Kind(
        "DetectionOutput",
        "classes share_location background nms_threshold:f top_k code_type keep_top_k confidence_threshold:f "
        "variance_in_target priors clip_before_nms clip_after_nms decrease_label_id image_width image_height "
        "normalized batch objectness:f has_arm_inputs",
        "i*ot",
    ),
    ACCELERATOR: Kind("Accelerator", unit="accelerator"),  # Read by code of its own, and named for its operation.
    43: Kind("CTCDecoder", "", "iio"),
    44: Kind("LeakyRelu", *_RELU),
    45: Kind("BiasRelu", *_RELU),
    46: Kind("BiasLeakyRelu", *_RELU),
    47: Kind("ScaleShift", "", "ioii"),
    49: Kind("Im2ColConvolution", *_CONVOLUTION),
    56: Kind("Relayout"),
    57: Kind("Clamp", "low:f high:f"),
    60: Kind("GlobalMaxPool", *_POOLING),
    61: Kind("GRN", "bias:f"),
    62: Kind("MVN", "normalize across_channels across_width? eps:f"),
    63: Kind("DepthwiseDeconvolution", _WINDOW, "ioit*"),
    64: Kind(
        "Proposal",
        "feat_stride base_size min_size pre_nms_topn post_nms_topn nms_threshold:f pre_nms_threshold:f "
        "box_size_scale:f box_coordinate_scale:f coordinates_offset:f initial_clip clip_before_nms clip_after_nms "
        "normalize shift_anchors round_ratios swap_xy scales:f* ratios:f*",
        "iooiit",
    ),
    65: Kind("ROIPooling", "pooled_w pooled_h spatial_scale:f method", "ioi"),
    66: Kind("PSROIPooling", "group_size output_dim spatial_scale:f", "ioi"),
    67: Kind("Interp", "align_corners mode? placing?"),
    70: Kind("LSTMCell", "forward cells batches uses_cell_state outputs", "iiiiio*"),
    71: Kind("Pad", "before0 after0 before1 after1 before2 after2 before3 after3 value:f mode"),
    72: Kind("Resample", "antialias factor:f mode placing? rounding?"),
    73: Kind("Upsampling", "factor_x factor_y factor_z left right top bottom front back"),
    75: Kind("Divide", *_ELEMENTWISE),
    76: Kind("Min", *_ELEMENTWISE),
    77: Kind("SquaredDifference", *_ELEMENTWISE),
    78: Kind("Equal", *_ELEMENTWISE),
    79: Kind("NotEqual", *_ELEMENTWISE),
    80: Kind("Greater", *_ELEMENTWISE),
    81: Kind("GreaterEqual", *_ELEMENTWISE),
    82: Kind("Less", *_ELEMENTWISE),
    83: Kind("LessEqual", *_ELEMENTWISE),
    84: Kind("Not", *_ELEMENTWISE),
    85: Kind("And", *_ELEMENTWISE),
    86: Kind("Or", *_ELEMENTWISE),
    87: Kind("Xor", *_ELEMENTWISE),
    88: Kind("Pow", *_ELEMENTWISE),
    89: Kind("FloorMod", *_ELEMENTWISE),
    90: Kind("Select", *_ELEMENTWISE),
    91: Kind("GEMM", "alpha:f beta:f has_three_inputs transpose_a transpose_b", "i*o"),
    92: Kind("Log"),
    93: Kind("ReduceAnd", *_REDUCTION),
    94: Kind("ReverseSequence", "sequence_axis batch_axis", "iio"),
    100: Kind("Gather", "axis", "ioi"),
    101: Kind("Exp"),
    102: Kind("Floor"),
    103: Kind("ScatterUpdate", "", "ioiii"),
    104: Kind("TopK", "axis mode sort has_values has_indices", "iio*"),
    105: Kind("ReduceMin", *_REDUCTION),
    106: Kind(
        "ExpDetectionOutput",
        "weight_x:f weight_y:f weight_w:f weight_h:f max_delta_log_wh:f nms_threshold:f score_threshold:f "
        "max_detections classes post_nms_count class_agnostic",
        "iiiiooo",
    ),
    108: Kind("ROIFeatureExtractor", "pooled_w pooled_h sampling_ratio levels use_output_rois scales:i+", "i*ot"),
    109: Kind("SCRelu", "slope:f axis", "ioii"),
    110: Kind("Erf"),
    111: Kind("Convert", "scale:f bias:f from_detection_output has_batch"),
    112: Kind("ReduceMax", *_REDUCTION),
    113: Kind("ReduceSum", *_REDUCTION),
    114: Kind("ReduceMean", *_REDUCTION),
    116: Kind("ConvolutionND", "pads_begin:i* pads_end:i* strides:i* dilations:i* groups", "ioii"),
    117: Kind("OneHot", "axis depth on:f off:f"),
    118: Kind("PoolND", "kernel:i* pads_begin:i* pads_end:i* strides:i* interleaved method rounding exclude_pad"),
    LOOP_START: Kind("LoopStart", "iterations stages copies rules:i+", unit="dma"),
    LOOP_END: Kind("LoopEnd", "iterations copies rules:i+", unit="dma"),
    121: Kind("ExpPriorGridGenerator", "flatten grid_w grid_h stride_x:f stride_y:f", "i*o"),
    122: Kind("NonZero", "", "ioo"),
    123: Kind("ROIAlign", "pooled_w pooled_h sampling_ratio spatial_scale:f mode step", "i*o"),
    124: Kind("ExpGenerateProposals", "min_size:f nms_threshold:f pre_nms_topn post_nms_topn", "i*oot"),
    125: Kind("ExpTopKROIs", "max_rois", "iio"),
    126: Kind("ScatterElementsUpdate", "", "ioiii"),
    127: Kind("OutShapeOfReshape", "special_zero", "iio"),
    128: Kind("Concat", "axis count", "i*o"),
    129: Kind("Broadcast", "mode", "i*o"),
    130: Kind("NMS", "center_point_box uses_scratch?", "iiiiioot*"),
    131: Kind("Mish"),
    132: Kind("Gelu"),
    133: Kind("StridedSlice", "begin_mask end_mask new_axis_mask? shrink_mask? ellipsis_mask?", "iiiio"),
    134: Kind("SoftPlus"),
    135: Kind("Swish", "beta:f"),
    136: Kind("GatherND", "batch_dims", "ioi"),
    137: Kind("HSwish"),
    138: Kind("Ceiling"),
    139: Kind("GatherElements", "axis row_indices?", "ioi*"),
    140: Kind("Round", "mode"),
    141: Kind("CTCGreedyDecoderSeqLen", "merge_repeated blank", "iioo"),
}

OPAQUE = {58: "ReferenceConvolution", 69: "MTCNN", 115: "Custom"}
"""The kinds whose content is not read. A custom stage holds machine code for the shaves."""


def roles(number: int, parameters: dict[str, int], count: int) -> str | None:
    """Return the letter of each of a stage's `count` buffers, or None if the kind cannot have so many."""
    pattern = KINDS[number].buffers
    if number in (LOOP_START, LOOP_END):  # The whole tensor and its part, after the one that gives a dynamic count.
        pairs = ("io" if number == LOOP_START else "oi") * min(parameters["copies"], count)
        pattern = "i" * (parameters["iterations"] < 0) + pairs
    elif KINDS[number].name == "LSTMCell" and parameters["cells"] > 1:
        pattern += "t"
    elif KINDS[number].name == "ROIFeatureExtractor" and count == parameters["levels"] + 4:
        pattern = "i*oot"
    head, star, tail = pattern.partition("*")
    letters = head[:-1] + head[-1] * (count - len(head) - len(tail) + 1) + tail if star else pattern
    return letters if len(letters) == count else None
