"""The advice for a model that the zoo's code cannot build."""

BY_HAND = "Run the zoo's omz_converter, and give the file that it makes as onnx_model or tf_model."
