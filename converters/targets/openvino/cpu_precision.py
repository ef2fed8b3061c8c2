"""Makes a CPU blob compute in FP32 however it is imported.

A blob keeps no setting, and a processor with bf16 uses that for each layer which is not marked as precise. The plugin
drops such marks as it rewrites a model, so they are added as it exports, where it hands its XML to a callback.
"""

from typing import Any
from xml.etree import ElementTree

import numpy as np

from ...graphs.api import Model

_SCRAMBLING = np.array([0x30, 0x60, 0x70, 0x02, 0x04, 0x08, 0x3F, 0x6F, 0x72, 0x74, 0x78, 0x7F], np.uint8)
"""What the plugin XORs its XML with where it has no callback, and so undoes on a plain import."""
_ATTENTION = ("Softmax", "ScaledDotProductAttention")
_GROUP_SIZE = "DYNAMIC_QUANTIZATION_GROUP_SIZE"


def _marked(text: str) -> bytes:
    net = ElementTree.fromstring(text)
    net.set("version", "11")  # The marks of an older IR are not read.
    for layer in net.iter("layer"):
        marks = found if (found := layer.find("rt_info")) is not None else ElementTree.SubElement(layer, "rt_info")
        if marks.find("attribute[@name='precise']") is None:
            ElementTree.SubElement(marks, "attribute", name="precise", version="0")
    content = np.frombuffer(ElementTree.tostring(net), np.uint8)
    return (content ^ np.resize(_SCRAMBLING, len(content))).tobytes()


def keep(core: Any, model: Model, settings: dict[str, str]) -> None:
    """Have the blob of this model keep the CPU's settings that decide its arithmetic."""
    if _GROUP_SIZE in settings:
        model.set_rt_info(settings[_GROUP_SIZE], ["runtime_options", _GROUP_SIZE])
    if settings.get("INFERENCE_PRECISION_HINT") == "f32":
        core.set_property("CPU", {"CACHE_ENCRYPTION_CALLBACKS": [_marked, lambda text: text]})
        attends = any(node.get_type_name() in _ATTENTION for node in model.get_ops())
        if attends and "BF16" in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES"):
            core.set_property("CPU", {"SNIPPETS_MODE": "DISABLE"})  # Its fused attention would ignore the marks.
