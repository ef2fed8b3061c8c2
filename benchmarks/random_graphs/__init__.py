"""Hunts for wrong MYRIAD blobs: random ONNX graphs, compiled, emulated and compared with ONNX Runtime."""
