"""Stands in for TI's onnxruntime-tidl, as a sitecustomize. It computes on the CPU, and refuses what TI's would.

TI's ignores an option that it does not know. Here that is an error too, so that a misspelt one fails a test.
"""

import json
import os

import onnxruntime as real

COMPILING, RUNNING, CPU = "TIDLCompilationProvider", "TIDLExecutionProvider", "CPUExecutionProvider"
RANGES = {"tensor_bits": (8, 16, 32), "accuracy_level": (0, 1, 2, 9), "debug_level": range(7)}
ALWAYS = {"tidl_tools_path", "artifacts_folder", "debug_level"}
DETECTION = "meta_arch_type meta_layers_names_list confidence_threshold nms_type nms_threshold top_k keep_top_k".split()
KNOWN = {
    COMPILING: {
        *ALWAYS,
        *RANGES,
        "deny_list:layer_type",
        "model_type",
        "quant_range_expansion_factor",
        "quant_range_update_factor",
    }
    | {f"object_detection:{key}" for key in DETECTION}
    | {f"advanced_options:{key}" for key in ("calibration_frames", "calibration_iterations")},
    RUNNING: {*ALWAYS, "max_pre_empt_delay"},
}


class InferenceSession(real.InferenceSession):
    def __init__(self, path, settings, providers, provider_options):
        self.name, self.given, self.frames = providers[0], provider_options[0], 0
        assert settings.graph_optimization_level == real.GraphOptimizationLevel.ORT_DISABLE_ALL
        assert self.given.keys() <= KNOWN[self.name]
        assert all(self.given[key] in allowed for key, allowed in RANGES.items() if key in self.given)
        assert bool(os.listdir(self.given["artifacts_folder"])) == (self.name == RUNNING)
        if meta := self.given.get("object_detection:meta_layers_names_list"):
            with open(meta) as file:
                self.given = {**self.given, "meta": file.read()}
        # A provider that cannot load its library leaves ONNX Runtime to fall back.
        self.started = self.name == RUNNING or os.path.exists(
            self.given["tidl_tools_path"] + "/tidl_model_import_onnx.so"
        )
        super().__init__(path, settings, providers=[CPU])

    def get_providers(self):
        return [RUNNING, CPU] if self.started else [CPU]

    def run(self, *arguments):
        self.frames += 1
        if self.frames == self.given.get("advanced_options:calibration_frames"):
            with open(self.given["artifacts_folder"] + "/net.bin", "w") as file:
                json.dump({**self.given, "soc": os.environ["SOC"]}, file)
        return super().run(*arguments)


real.get_available_providers = lambda: [RUNNING, COMPILING, CPU]
real.InferenceSession = InferenceSession
