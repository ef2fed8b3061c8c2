"""What the host and the workers both know of ONNX files."""

DYNAMICALLY_QUANTISED = b"DynamicQuantize"
"""The start of the type of each node that rounds a layer's input to bytes as the model runs."""
QONNX = (b"onnx.brevitas", b"custom_op.general", b"mct_quantizers")
"""Parts of the names of the domains of the nodes that qonnx.py defines."""
OF_OPENVINO = "org.openvinotoolkit"
HARD_GATES = b"\x4a\x0bHardSigmoid"
"""That word among the texts of an attribute, as a recurrent layer lists its activations."""
