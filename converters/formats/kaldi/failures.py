"""The words for Kaldi's programs that fail, and for networks that cannot run a frame at a time."""

import re

from ...contracts import Failure


class KaldiFailed(Failure):
    def __init__(self, log: str, program: str) -> None:
        error = re.search(r"^(?:ERROR|ASSERTION_FAILED) \(.*?\d\) (.*)", log, re.MULTILINE)
        super().__init__(f"Kaldi's {program} failed: {error[1][:300] if error else 'see the log'}")


class SpliceNotStreamable(Failure):
    def __init__(self, place: str) -> None:
        super().__init__(
            f"The network has a <Splice> {place}, so a frame at a time it would not give what Kaldi gives. Split "
            "it there with nnet-copy (--remove-first-components, --remove-last-components), and build each part."
        )
