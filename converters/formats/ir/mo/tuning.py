"""Makes Model Optimizer 2024.4 fast without changing what it produces.

That version is pinned for good, so patching it in place is safe. `tuning = false` runs it untouched, and
tests/formats/ir/test_tuning.py compares the two.
"""

from __future__ import annotations

import ctypes
import functools
import gc
import importlib
import re
import sys
from types import SimpleNamespace
from typing import IO, Any

import numpy as np
from openvino.tools.mo import convert_impl
from openvino.tools.mo.front.caffe.extractors import utils as caffe_utils
from openvino.tools.mo.front.common.partial_infer import utils as infer_utils
from openvino.tools.mo.graph import connection
from openvino.tools.mo.graph.graph import Graph, Node
from openvino.tools.mo.middle import pattern_match
from openvino.tools.mo.middle.passes import eliminate
from openvino.tools.mo.utils import class_registration, import_extensions, logger, version
from openvino.tools.mo.utils.error import Error

from . import fast_graph

_TUNED_VERSION = "2024.4."
_KALDI_TAG = re.compile(rb"<[^<>\x80-\xff]*>")
_REDONE = {
    pattern_match: "for_each_sub_graph find_pattern_matches",
    eliminate: "mark_output_reachable_nodes mark_undead_nodes mark_const_producer_nodes eliminate_dead_nodes "
    "shape_inference add_constant_operations",
}
_stock_mo_array = infer_utils.mo_array
_stock_embed_input = caffe_utils.embed_input
_stock_emit = convert_impl.prepare_emit_ir


def _replace(old: Any, new: Any) -> None:
    """Replace a function in every module that has imported it by name. Those imported later get the new one."""
    function = old.__name__
    for name, module in list(sys.modules.items()):
        if name.startswith("openvino.tools.mo") and vars(module).get(function) is old:
            setattr(module, function, new)


def _mo_array(value: Any, dtype: Any = None) -> Any:
    """Keep Caffe's weights from passing through a list of Python floats, which is eight times their size."""
    repeated = type(value).__name__ == "RepeatedScalarContainer" and len(value) > 64 and isinstance(value[0], float)
    if repeated and dtype in (None, np.float32):
        return np.fromiter(value, np.float32, len(value))
    return _stock_mo_array(value, dtype)


def _embed_input(attrs: dict[str, Any], port: int, name: str, value: Any, bin_name: str | None = None) -> None:
    """Copy Caffe's weights without a Python loop."""
    _stock_embed_input(attrs, port, name, (), bin_name)
    is_array = isinstance(value, np.ndarray) and value.ndim == 1
    attrs[name] = np.array(value, np.float32) if is_array else np.fromiter(value, np.float32, len(value))


def _emit_and_release(graph: Any, **arguments: Any) -> None:
    """Free the source's weights, which would stay in memory while the IR is read back and transformed."""
    _stock_emit(graph=graph, **arguments)
    graph.clear()
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)


def _find_next_tag(file: IO[bytes]) -> str:
    """Search Kaldi's weights in blocks, and not with one read() for each byte."""
    start, size = file.tell(), 256
    while not (match := _KALDI_TAG.search(block := file.read(size))):
        if len(block) < size:
            raise Error("Unexpected end of Kaldi model")
        size *= 8
        file.seek(start)
    file.seek(start + match.end())
    return match[0].decode()


def applies() -> bool:
    """Tell whether this is the tuned version. A user's own interpreter may hold another."""
    return bool(version.get_version().startswith(_TUNED_VERSION))


def tune_common() -> None:
    checker = version.VersionChecker()  # It would start two Python processes, to learn the version that is loaded here.
    checker.runtime_checked = True
    checker.ie_simplified_version = version.get_simplified_ie_version(version=checker.get_ie_version())
    # The C++ front end reads the files; TensorFlow would be imported only to see that a path is not a Keras object.
    convert_impl.tf_frontend_with_python_bindings_installed = False
    for methods, target in ((fast_graph.NodeMethods, Node), (fast_graph.GraphMethods, Graph)):
        for name, method in vars(methods).items():
            if callable(method):
                setattr(target, name, method)
    for module, names in _REDONE.items():
        for name in names.split():
            _replace(getattr(module, name), getattr(fast_graph, name))
    connection.namedtuple = lambda *_: SimpleNamespace()  # It would make a class for each, to hold two functions.
    _replace(_stock_mo_array, _mo_array)
    _replace(_stock_embed_input, _embed_input)
    convert_impl.prepare_emit_ir = _emit_and_release


def load_front_end(framework: str) -> None:
    """Import, register and order a Python front end's passes once. This suits only conversions without extensions."""
    logger.init_logger("ERROR", False)
    classes = importlib.import_module(f"openvino.tools.mo.front.{framework}.register_custom_ops").get_front_classes
    import_extensions.load_dirs(framework, [import_extensions.default_path()], classes)
    import_extensions.load_dirs = lambda *_: None
    kinds = class_registration.ClassType
    phases = [kinds.LOADER, kinds.FRONT_REPLACER, kinds.MIDDLE_REPLACER, kinds.BACK_REPLACER]
    order = functools.cache(lambda key, stock=class_registration.get_replacers_order: stock(list(key)))
    order(tuple(phases))
    class_registration.get_replacers_order = lambda types: order(tuple(types))
    if framework == "kaldi":
        _replace(sys.modules["openvino.tools.mo.front.kaldi.loader.utils"].find_next_tag, _find_next_tag)
