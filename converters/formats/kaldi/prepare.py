"""Makes a Kaldi model a binary network without its transition model, and reads the context that it needs."""

import mmap
import re
import subprocess

from ...contracts import KaldiFacts, Nothing
from .contracts import KALDI_PREPARE
from .failures import KaldiFailed, SpliceNotStreamable


def kaldi(*command: str) -> str:
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    print(done.stderr)
    if done.returncode:
        raise KaldiFailed(done.stderr[-20_000:], command[0])
    return done.stdout


def _nnet1(info: str) -> KaldiFacts:
    """Each <Splice> repeats the first and last frames of its own input, and a stream can repeat only the features."""
    spans: list[tuple[int, int]] = []
    for match in re.finditer(r"<Splice>.*\s+frame_offsets \[([^\]]*)", info):
        offsets, before = [0, *map(int, match[1].split())], info[: match.start()]
        if any(offsets):
            if before.count("{") > before.count("}"):
                raise SpliceNotStreamable("inside a <ParallelComponent>")
            if "<Lstm" in (info if spans else before):
                raise SpliceNotStreamable("after the first, or after its LSTM")
            spans.append((-min(offsets), max(offsets)))
    left, right = map(sum, zip((0, 0), *spans))
    return {"generation": 1, "left": left, "right": right, "splices": len(spans)}


@KALDI_PREPARE.serve
def run(_: Nothing) -> KaldiFacts:
    with open("in/model", "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        acoustic = content.find(b"<TransitionModel>", 0, 64) >= 0
        generation = 3 if content.find(b"<Nnet3>") >= 0 else 2 if content.find(b"<NumComponents>") >= 0 else 1
        clean = None if content[:2] == b"\0B" else content[:].removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n")
    source, binary = "in/model", "out/model.nnet"
    if clean:
        with open(source := "tmp/model", "wb") as text:
            text.write(clean)
    if generation == 1:
        kaldi("nnet-copy", source, binary)
        return _nnet1(kaldi("nnet-info", binary))
    if generation == 2:
        kaldi("nnet-to-raw-nnet" if acoustic else "raw-nnet-copy", source, binary)
        info = kaldi("raw-nnet-info", binary)
    else:
        kaldi(*(["nnet3-am-copy", "--raw=true"] if acoustic else ["nnet3-copy"]), source, binary)
        info = kaldi("nnet3-info", binary)
    context = {side: int(count) for side, count in re.findall(r"^(left|right)-context:? (-?\d+)", info, re.MULTILINE)}
    outputs = dict(re.findall(r"^output-node name=(\S+) input=(\S+)", info, re.MULTILINE))
    left, right = context.get("left", 0), context.get("right", 0)
    return {"generation": generation, "left": left, "right": right, "outputs": outputs}
