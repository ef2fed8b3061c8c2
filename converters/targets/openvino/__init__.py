"""Compiles and runs with today's OpenVINO, on a CPU, a GPU or an NPU."""
