"""Refuses a network that Model Optimizer would misread, and makes a raw nnet2 one that it recognises."""

import mmap
import re

from ...contracts import Failure, Form

_NNET1_UNREADABLE = (
    rb"<(Rbm|KlHmm|AveragePoolingComponent|BlstmProjected|RecurrentComponent|FramePoolingComponent|MultiBasisComponent"
    rb"|SentenceAveragingComponent|SimpleSentenceAveragingComponent)> \x04"
)


def prepare(form: Form) -> None:
    with open("in/model.nnet", "r+b") as file:
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            # MO skips a component that it does not know, and fails later or not at all.
            unreadable = set(re.findall(_NNET1_UNREADABLE, content)) if form["generation"] == 1 else set()
            raw_nnet2 = form["generation"] == 2 and content[2:8] == b"<Nnet>"
        if unreadable:
            raise Failure(
                "Model Optimizer cannot read the nnet1 component "
                f"<{'>, <'.join(sorted(name.decode() for name in unreadable))}> in in/model.nnet. Remove it with "
                "nnet-copy (--remove-first-components), and apply it to the features in your application."
            )
        if raw_nnet2:  # MO takes a network for nnet1 unless a transition model comes first.
            network = file.read()[2:]
            file.seek(0)
            file.write(b"\0B<TransitionModel> </TransitionModel> " + network)
