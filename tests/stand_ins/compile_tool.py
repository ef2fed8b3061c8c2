"""Stands in for an archive's compile_tool, and reads its arguments as that does. RELEASE says which archive's.

For MYRIAD, the 2021.4 wheel's compiler makes a real blob. Any other device's blob is a record of the call.
"""

import glob
import json
import os
import re
import sys
import tempfile
from pathlib import Path

from openvino.inference_engine import IECore

from converters.targets.myriad.mutex import skip_device_search

MODERN = os.environ["RELEASE"] >= "2022"
FLAGS = ["-m", "-d", "-o", "-c", "-ip", "-op", "-iop", "-il", "-ol", "-iol", *["-ov_api_1_0"] * MODERN]


def by_name(text):
    for item in filter(None, re.sub(r"\s", "", text).split(",")):
        pair = item.rsplit(":", 1) if MODERN else item.split(":")
        if len(pair) != 2:
            sys.exit(f"cannot read the pair {item}")
        yield pair


def arguments():
    words, given = iter(sys.argv[1:]), {}
    for flag in words:
        if flag not in FLAGS:
            sys.exit(f"no such flag: {flag}")
        given[flag] = flag == "-ov_api_1_0" or next(words)
    if MODERN and "-ov_api_1_0" not in given and given.keys() & {"-il", "-ol", "-iol"}:
        sys.exit("the model has no layout to convert from")
    return {flag: value for flag, value in given.items() if flag != os.environ.get("IGNORED")}


def main():
    given, core = arguments(), IECore()
    network = core.read_network(given["-m"], given["-m"][:-3] + "bin")
    sides = {"i": network.input_info, "o": network.outputs}
    ports = {**sides["o"], **sides["i"]}
    for what in ("precision", "layout"):
        wanted = [
            (name, given[flag]) for side in "io" for name in sides[side] if (flag := f"-{side}{what[0]}") in given
        ]
        for name, value in [*wanted, *by_name(given.get(f"-io{what[0]}", ""))]:
            if name not in ports:
                sys.exit(f"no input or output is named {name}")
            if what == "precision" or len(getattr(ports[name], "input_data", ports[name]).shape) == len(value):
                setattr(ports[name], what, value)
            elif (name, value) not in wanted:
                sys.exit(f"{name} cannot be {value}")
    config = dict(line.split(" ", 1) for line in Path(given["-c"]).read_text().splitlines())
    if given["-d"] != "MYRIAD":
        record = {**given, "config": config, "bitstream": Path(os.environ.get("DLA_AOCX", os.devnull)).read_text()}
        record.update(xml=Path(given["-m"]).read_text(), bin=Path(given["-m"][:-3] + "bin").read_bytes().hex())
        return Path(given["-o"]).write_text(json.dumps(record))
    if config.pop("MYRIAD_ENABLE_MX_BOOT", "YES") != "NO":
        sys.exit("no device to boot")
    skip_device_search()
    core.set_config({"CACHE_DIR": (cache := tempfile.mkdtemp())}, "")
    try:
        core.load_network(network, "MYRIAD", {"VPU_MYRIAD_PLATFORM": "VPU_MYRIAD_2480", **config})
    except RuntimeError:
        if not glob.glob(f"{cache}/*.blob"):
            raise
    return Path(given["-o"]).write_bytes(Path(*glob.glob(f"{cache}/*.blob")).read_bytes().partition(b"\n")[2])


if sys.argv[1:] == ["-h"]:
    print(*FLAGS)
else:
    main()
