"""Compiles IR version 10 for MYRIAD X with OpenVINO 2021.4, with no device attached."""

import glob
from pathlib import Path

from openvino.inference_engine import IECore

from ...contracts import SIDES
from .blob import dump, stages, summary
from .contracts import MYRIAD_COMPILE, MyriadCompilation, MyriadCompiled
from .failures import compiler_failed
from .mutex import skip_device_search

_DUMP = {"MYRIAD_DUMP_INTERNAL_GRAPH_FILE_NAME": "tmp/graph.dot", "MYRIAD_DUMP_ALL_PASSES": "NO"}
"""The settings that dump the compiler's graph. They change no byte of the blob, and add about a fifth to its time."""


def _compile(options: MyriadCompilation) -> bytes:
    skip_device_search()
    core = IECore()
    # Python's load_network fails once it wants a device, but by then the blob is in the cache.
    core.set_config({"CACHE_DIR": "tmp/cache"}, "")
    # Left to detect a batch, the plugin takes any first axis for one, and compiles the model for a single slice of it.
    settings = {"VPU_MYRIAD_PLATFORM": "VPU_MYRIAD_2480", "MYRIAD_DETECT_NETWORK_BATCH": "NO"}
    settings["MYRIAD_ENABLE_WEIGHTS_ANALYSIS"] = "NO"  # It would clip a large bias, and `gains` takes its place.
    settings.update(options["settings"])
    try:
        network = core.read_network("in/model.xml", "in/model.bin")
        for side, ports in zip(SIDES, (network.input_info, network.outputs)):
            for name, precision in options["precisions"][side].items():
                if name not in ports:  # An input that nothing reads.
                    continue
                ports[name].precision = precision
                if name in options["interleaved"]:
                    ports[name].layout = "NHWC"
        core.load_network(network, "MYRIAD", {**settings, **_DUMP})
    except Exception as error:
        if not glob.glob("tmp/cache/*.blob"):
            raise compiler_failed(str(error), list(options["settings"])) from error
    content = Path(glob.glob("tmp/cache/*.blob")[0]).read_bytes().partition(b"\n")[2]  # After one line of XML.
    Path("out/model.blob").write_bytes(content)
    return content


@MYRIAD_COMPILE.serve
def run(options: MyriadCompilation) -> MyriadCompiled:
    made = stages.read(_compile(options))
    return {**summary.facts(made), "names": dump.names(Path("tmp/graph.dot").read_bytes().decode("utf-8", "replace"))}
