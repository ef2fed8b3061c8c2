"""Reads, runs and describes OpenVINO's graphs, for the formats, the targets and validation alike."""
