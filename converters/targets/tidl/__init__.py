"""Compiles and emulates with TI's onnxruntime-tidl."""
