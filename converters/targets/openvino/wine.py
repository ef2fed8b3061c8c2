"""Compiles for the NPU with the Windows wheel under Wine, as the Linux wheels have no NPU compiler."""

import contextlib
import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from subprocess import PIPE

from ...contracts import Failure, Nothing, gist
from ...graphs import inference, signature
from . import core
from .contracts import WINE_COMPILE, WineCompilation

_SCRIPT = """
import io, json, sys, openvino
core = openvino.Core()
blob = io.BytesIO()
core.compile_model(core.read_model("model.xml"), "NPU", json.load(open("settings.json"))).export_model(blob)
open("model.blob", "wb").write(blob.getbuffer())
"""


@WINE_COMPILE.serve
def run(options: WineCompilation) -> Nothing:
    model = inference.read()
    model.reshape(options["shapes"])
    signature.save(core.with_tensors(model, options["tensors"]))
    with open("out/settings.json", "w") as file:
        json.dump({**options["settings"], "NPU_COMPILER_TYPE": "PLUGIN"}, file)
    variables = {key: value for key, value in os.environ.items() if key != "LD_LIBRARY_PATH"}
    # Wine 8's own C runtime lacks functions that numpy calls. Mono, Gecko and the debugger would wait for a click.
    overrides = "ucrtbase=n,b;mscoree,mshtml,winedbg.exe="
    variables.update(WINEPREFIX=os.path.abspath("tmp/wine"), WINEDEBUG="-all", WINEDLLOVERRIDES=overrides)
    command = [options["folders"]["wine"], os.path.join(options["folders"]["windows"], "python.exe"), "-c", _SCRIPT]
    try:
        # Python under Wine refuses to start unless all three streams are pipes. Wine's server inherits them and
        # outlives the command, so they only close once it is stopped.
        process = subprocess.Popen(command, cwd="out", env=variables, stdin=PIPE, stdout=PIPE, stderr=subprocess.STDOUT)
        reading = ThreadPoolExecutor(1).submit(process.communicate)
        status = process.wait()
    finally:
        for server in ("wineserver", "/usr/lib/wine/wineserver64"):
            with contextlib.suppress(OSError):
                subprocess.run([server, "-k"], env=variables)
    print(text := reading.result()[0].decode(errors="replace"))
    for name in ("model.xml", "model.bin", "settings.json"):
        os.remove(f"out/{name}")
    if status or not os.path.exists("out/model.blob"):
        raise Failure(f"The NPU compiler failed under Wine: {gist(text[-4000:].rpartition('Error:')[2] or text, 3)}")
    return {}
