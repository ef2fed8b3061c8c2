"""What the host and the workers both know of ONNX files."""

DYNAMICALLY_QUANTISED = b"DynamicQuantize"
"""The start of the type of each node that rounds a layer's input to bytes as the model runs."""
