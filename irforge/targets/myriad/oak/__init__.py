"""What a MYRIAD target does for an OAK camera, each part on an option of its own."""

PRESET = {
    "shaves": 6,
    "input_precision": "U8",
    "input_layout": "NCHW",
    "camera_head": True,
    "nn_archive": True,
    "camera": True,
}
"""The options of the target OAK."""
