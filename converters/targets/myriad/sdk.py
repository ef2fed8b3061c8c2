"""Drives an OpenVINO archive that the user installed: its compile_tool, and its runtime through its own Python."""

import glob
import json
import os
import struct
import subprocess
import sys
from typing import IO

import numpy as np

from ...contracts import SIDES, Failure, Interface, Nothing, Unavailable, gist, last_lines
from ...runtime.streams import DTYPES, Feed
from .. import feeding, running
from . import mutex, sdk_flags
from .contracts import ARCHIVE_COMPILE, ARCHIVE_RUN, ArchiveCompilation, ArchiveRun, InArchive

# It runs in the archive's Python, which may be as old as 3.5, and trades raw tensors over two pipes.
_SERVER = """
import json, os, struct, sys
import numpy as np
from openvino.inference_engine import IECore
job = json.loads(sys.argv[1])
source, sink = os.fdopen(job["source"], "rb"), os.fdopen(job["sink"], "wb")
core = IECore()  # A request does not keep its network alive, nor a network its core.
network = core.import_network("in/model.blob", job["device"], job["settings"])
request = network.requests[0]
def buffer(side, name):
    blobs = getattr(request, side + "_blobs", None)
    return blobs[name].buffer if blobs else getattr(request, side + "s")[name]
while source.read(1):
    for name in job["inputs"]:
        raw = buffer("input", name).reshape(-1).view(np.uint8)
        raw[:] = np.frombuffer(source.read(raw.size), np.uint8)
    request.infer()
    for name in job["outputs"]:
        raw = buffer("output", name).tobytes()
        sink.write(struct.pack("<Q", len(raw)) + raw)
    sink.flush()
"""


def _in_archive(options: InArchive, *command: str) -> list[str]:
    """Return the command as it runs after the archive's setupvars.sh. Paths go as arguments, never as shell text."""
    script = 'setup=$1; shift; command=("$@"); set --; source "$setup" >&2 && exec "${command[@]}"'
    return ["bash", "-c", script, "bash", options["folders"]["setupvars"], *command]


def _variables() -> dict[str, str]:
    """Return the environment without this toolchain's Python and libraries, which would shadow the archive's."""
    variables = dict(os.environ)
    for key in ("PATH", "LD_LIBRARY_PATH"):
        kept = [part for part in variables.get(key, "").split(":") if not part.startswith(sys.prefix + "/")]
        variables[key] = ":".join(kept)
    for bitstream in glob.glob("in/bitstream*"):
        variables["DLA_AOCX"] = os.path.abspath(bitstream)
    return variables


def _run(options: InArchive, *command: str) -> str:
    done = subprocess.run(
        _in_archive(options, *command), env=_variables(), capture_output=True, text=True, errors="replace"
    )
    print(done.stdout, done.stderr)
    if done.returncode:
        raise Failure(f"{os.path.basename(command[0])} failed: {gist(last_lines(done.stdout + done.stderr, 3))}")
    return done.stdout


@ARCHIVE_COMPILE.serve
def compile(options: ArchiveCompilation) -> Nothing:
    with open("tmp/settings", "w") as file:
        file.writelines(f"{key} {value}\n" for key, value in options["settings"].items())
    tool = options["folders"]["compile_tool"]
    flags = sdk_flags.for_tensors(options, "in/model.xml", _run(options, tool, "-h"))
    _run(
        options,
        tool,
        "-m",
        "in/model.xml",
        "-d",
        options["device"],
        "-c",
        "tmp/settings",
        "-o",
        "out/model.blob",
        *flags,
    )
    if not os.path.exists("out/model.blob"):
        raise Failure("compile_tool reported no error, but wrote no blob. See the log.")
    return {}


def _exactly(stream: IO[bytes], count: int, device: str) -> bytes:
    if len(content := stream.read(count)) < count:
        raise Unavailable(f"The archive's runtime cannot run the blob on {device}; the log says why. Check the device.")
    return content


def _load(options: ArchiveRun, interface: Interface, timing: bool) -> running.Loaded:
    """Start a server in the archive's own Python. It ends with the action, as the pipes close."""
    if options["program_board"]:
        _run(options, "aocl", "program", "acl0", glob.glob("in/bitstream*")[0])
    tensors, device = interface["tensors"], options["device"]
    (source, to_server), (from_server, sink) = os.pipe(), os.pipe()
    job = {side: [tensor["name"] for tensor in tensors[side]] for side in SIDES}
    text = json.dumps(
        {**job, "source": source, "sink": sink, "device": device, "settings": options.get("settings", {})}
    )
    if device.startswith("MYRIAD"):
        mutex.share()
    subprocess.Popen(_in_archive(options, "python3", "-c", _SERVER, text), env=_variables(), pass_fds=(source, sink))
    os.close(sink)
    os.close(source)
    requests, replies = os.fdopen(to_server, "wb"), os.fdopen(from_server, "rb")

    def infer(feed: Feed) -> Feed:
        try:
            requests.write(b"\n" + b"".join(feeding.pack(t, feed[t["name"]]).tobytes() for t in tensors["inputs"]))
            requests.flush()
        except BrokenPipeError:
            _exactly(replies, 1, device)
        found = {}
        for tensor in tensors["outputs"]:
            (size,) = struct.unpack("<Q", _exactly(replies, 8, device))
            flat = np.frombuffer(_exactly(replies, size, device), DTYPES[tensor["precision"]])
            found[tensor["name"]] = feeding.from_flat(tensor, flat)
        return found

    return running.Loaded(infer)


run, timing = running.actions(ARCHIVE_RUN, _load)
