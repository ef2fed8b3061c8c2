"""Models whose blobs have the stages of detectors, text decoders and volumes."""

import numpy as np

from tests.targets.myriad.cases import make, ops, random
from tests.targets.myriad.emulator.blob_cases import constant, distinct, from_ir, from_onnx, normal


def boxes(count, extent, least=0.1):
    starts = random.uniform(0, 0.6, (count, 2))
    return np.concatenate([starts, starts + random.uniform(least, 0.4, (count, 2))], 1) * extent


def on_image_0(regions):
    return np.pad(regions, [(0, 0), (1, 0)])


def detector(name, batch=1, **changes):
    settings = {"keep_top_k": [40], "top_k": 20, "nms_threshold": 0.3, "confidence_threshold": 0.5, "normalized": True}
    settings |= {"code_type": "caffe.PriorBoxParameter.CENTER_SIZE", "background_label_id": 0} | changes
    priors = boxes(30, 1).astype(np.float16).reshape(1, 1, -1)
    if not settings.get("variance_encoded_in_target"):
        priors = np.concatenate([priors, np.tile([0.125, 0.125, 0.25, 0.25], (1, 1, 30))], 1)
    deltas = normal(batch, 120 * (1 if settings.get("share_location", True) else 4), size=0.3)
    first_step = [distinct(batch, 60), deltas[:, ::-1]] if "objectness_score" in settings else []
    from_ir(
        name,
        lambda d, s, *rest: ops.detection_output(d, s, constant(priors), settings, *rest),
        deltas,
        distinct(batch, 120),
        *first_step,
    )


detector("ssd")
detector("ssd-best-few", keep_top_k=[5], clip_before_nms=True)
detector("ssd-by-class", 2, share_location=False, clip_after_nms=True, variance_encoded_in_target=True)
detector("ssd-corners", code_type="caffe.PriorBoxParameter.CORNER", background_label_id=2)


def suppressed(encoding):
    def build(corners, scores):
        limits = constant([6], np.int64), constant(0.25), constant(0.25)
        return ops.non_max_suppression(corners, scores, *limits, None, encoding, False, "i32").output(0)

    return build


from_ir("nms", suppressed("corner"), boxes(600, 1).reshape(2, 300, 4)[..., [2, 1, 0, 3]], distinct(2, 2, 300))
from_ir("nms-centres", suppressed("center"), boxes(8, 1)[None], distinct(1, 3, 8))


def aligned(maps, regions, images):
    return [
        ops.roi_align(maps, regions, images, 3, 2, samples, 0.5, mode, "asymmetric")
        for samples, mode in ((2, "avg"), (0, "avg"), (2, "max"))
    ]


from_ir("roi-align", aligned, distinct(2, 3, 9, 11), boxes(5, 26, 0) - 3, [0, 1, 1, 0, 1])
from_ir("roi-align-wide", aligned, np.abs(normal(1, 3, 4, 200)), boxes(4, np.array([400, 8] * 2)), [0] * 4)
SMALL = [[2, 2, 2.5, 2.25], [1, 3, 7.5, 3.5], [0.5, 1, 6, 7], [4, 4, 4, 4]]
from_onnx(
    "roi-align-under-a-pixel",
    """images = Cast<to = 7>(x2)
    y0 = RoiAlign<output_height = 2, output_width = 3, sampling_ratio = 2>(x0, x1, images)
    y1 = RoiAlign<output_height = 2, output_width = 2, sampling_ratio = 0, spatial_scale = 0.5>(x0, x1, images)""",
    normal(2, 3, 8, 8),
    SMALL,
    [0, 1, 1, 0],
)
EDGES = [[0, 6, 4, 22, 18], [0, 20, 16, 22, 18]]  # They reach the last row and column.
from_ir(
    "roi-pooling",
    lambda maps, regions, shares: [
        ops.roi_pooling(maps, regions, [3, 2], 0.5, "max"),
        ops.roi_pooling(maps, shares, [3, 2], 1.0, "bilinear"),
    ],
    normal(1, 3, 10, 12),
    np.concatenate([on_image_0(boxes(5, 18)), EDGES]),
    on_image_0(boxes(4, 1.2)),
)
for name, mode in (("ps-roi-pooling", "average"), ("refused-ps-roi-bilinear", "bilinear")):
    from_ir(
        name,
        lambda maps, regions, m=mode: ops.psroi_pooling(maps, regions, 2, 2, 0.5, 2, 2, m),
        normal(1, 8, 10, 12),
        on_image_0(boxes(5, 24 if mode == "average" else 1)),
    )


def proposer(name, batch=1, **changes):
    settings = {"base_size": 16, "pre_nms_topn": 60, "post_nms_topn": 40, "nms_thresh": 0.5, "feat_stride": 16}
    settings |= {"min_size": 4, "ratio": [0.5, 2.0], "scale": [1.0, 2.0]} | changes
    from_ir(
        name,
        lambda scores, deltas: make("Proposal", 4, [scores, deltas, constant([64, 80, 1])], **settings).output(0),
        distinct(batch, 8, 4, 5),
        normal(batch, 16, 4, 5, size=0.2),
    )


proposer("proposal")
proposer("proposal-tensorflow", framework="tensorflow", box_size_scale=5.0, box_coordinate_scale=10.0, normalize=True)
from_ir(
    "yolo",
    lambda x, planes: [
        ops.region_yolo(x, 4, 3, 2, True, [], 1, 3),
        ops.region_yolo(x, 4, 3, 6, False, [0, 1], 1, 3),
        ops.reorg_yolo(planes, [2, 2]),
    ],
    normal(2, 16, 3, 5),
    normal(1, 8, 4, 6),
)
from_ir(
    "ctc", lambda x, mask: ops.ctc_greedy_decoder(x, mask), distinct(12, 1, 4), np.arange(12)[:, None] // 9 * -1.0 + 1
)
from_ir(
    "ctc-lengths",
    lambda x, lengths: [
        ops.add(ops.ctc_greedy_decoder_seq_len(x, lengths, *blank, merge_repeated=merge).output(0), constant(1, "i4"))
        for merge, blank in ((True, []), (False, [constant([1], "i4")]))
    ],
    distinct(2, 12, 4),
    [12, 7],
)
from_onnx(
    "stock-volumes",
    """y0 = Conv<strides = [2, 1, 1], pads = [1, 1, 0, 1, 0, 1], dilations = [1, 1, 2]>(x0, weights, bias)
    y1 = AveragePool<kernel_shape = [3, 2, 3], strides = [2, 1, 1], pads = [1, 0, 1, 1, 1, 0]>(x0)""",
    normal(1, 3, 5, 6, 7),
    opset=11,
    weights=normal(4, 3, 2, 3, 2),
    bias=normal(4),
)


def detectron(kind, *inputs, **attributes):
    from_ir(
        f"detectron-{kind}",
        lambda *given: [
            ops.add(own, ops.convert_like(constant(1), own))
            for own in make(f"ExperimentalDetectron{kind}", 6, given, **attributes).outputs()
        ],
        *inputs,
    )


detectron("TopKROIs", boxes(9, 50), distinct(9), max_rois=4)
detectron(
    "PriorGridGenerator",
    boxes(3, 9),
    normal(1, 2, 3, 4),
    normal(1, 3, 24, 48),
    flatten=True,
    h=0,
    w=0,
    stride_x=0.0,
    stride_y=0.0,
)
detectron(
    "ROIFeatureExtractor",
    np.concatenate([boxes(3, 200), boxes(3, 500, 0.3)]),
    normal(1, 2, 32, 32),
    normal(1, 2, 16, 16),
    output_size=3,
    sampling_ratio=2,
    pyramid_scales=[16, 32],
    aligned=False,
)
detectron(
    "GenerateProposalsSingleImage",
    [60.0, 80, 1],
    boxes(36, 70),
    normal(12, 3, 4, size=0.2),
    distinct(3, 3, 4),
    min_size=3.0,
    nms_threshold=0.4,
    pre_nms_count=20,
    post_nms_count=16,
)
detectron(
    "DetectionOutput",
    boxes(10, 60),
    normal(10, 12),
    distinct(10, 3),
    [[100.0, 100, 1]],
    class_agnostic_box_regression=False,
    deltas_weights=[10.0, 10, 5, 5],
    max_delta_log_wh=4.0,
    max_detections_per_image=6,
    nms_threshold=0.3,
    num_classes=3,
    post_nms_count=5,
    score_threshold=0.1,
)

detector("ssd-mxnet", 2, decrease_label_id=True, top_k=12)
detector("ssd-refined", objectness_score=0.4)
proposer("proposal-batch", 3)
from_ir(
    "roi-pooling-batch",
    lambda maps, regions, shares: [
        ops.roi_pooling(maps, regions, [3, 2], 0.5, "max"),
        ops.psroi_pooling(maps, regions, 2, 2, 0.5, 2, 2, "average"),
        *(ops.roi_pooling(maps, shares, bins, 1.0, "bilinear") for bins in ([1, 1], [1, 2])),
    ],
    normal(3, 8, 10, 12),
    np.column_stack([[2, 0, 1, 2], boxes(4, 18)]),
    np.column_stack([[1, 2, 0], boxes(3, 1)]),
)
from_ir("ctc-batch", ops.ctc_greedy_decoder, distinct(12, 3, 4), (np.arange(12)[:, None] < [12, 5, 9]) * 1.0)
from_onnx(
    "antialias",
    """y0 = Resize<mode = "linear", antialias = 1>(x0, "", scales)
    y1 = Resize<mode = "cubic", antialias = 1, coordinate_transformation_mode = "pytorch_half_pixel">(x0, "", "", sizes)
    y2 = Resize<mode = "linear", antialias = 1, coordinate_transformation_mode = "align_corners">(x0, "", "", sizes)""",
    normal(1, 2, 11, 9),
    scales=[1, 1, 0.4, 0.7],
    sizes=[1, 2, 3, 12],
)
