"""The CPU, GPUs and NPUs, and their combinations, through today's OpenVINO."""
