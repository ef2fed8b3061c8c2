"""Stands in for a device behind OpenVINO's old API, as a sitecustomize.

It runs the stand-in compile_tool's record of an IR on the CPU. As a stick, it tells what a real blob was imported with.
"""

import json
from pathlib import Path

import openvino.inference_engine as engine


class IECore(engine.IECore):
    available_devices = ("CPU", "MYRIAD")

    def import_network(self, path, device, settings, num_requests=1):
        if device.startswith("MYRIAD"):
            self.set_config(settings, "MYRIAD")
            self.get_versions("MYRIAD")  # The real plugin loads, and refuses a setting that it does not know.
            raise RuntimeError(f"imported with {json.dumps(settings)}")
        blob = json.loads(Path(path).read_text())
        network = self.read_network(blob["xml"].encode(), bytes.fromhex(blob["bin"]), init_from_buffer=True)
        return self.load_network(network, "CPU")


engine.IECore = IECore
