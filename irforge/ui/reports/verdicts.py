"""The verdicts that `irforge add` and `irforge fix` print."""

import textwrap
from collections.abc import Iterator

from irforge.run.mending.sketch import Judged

_WHERE = {"emulator": " by emulation", "cpu": " by proxy on the CPU"}


def verdict_lines(verdicts: list[Judged]) -> Iterator[str]:
    said: set[str] = set()
    for _, outcome, _ in verdicts:
        what = f"{outcome.model} {outcome.precision}"
        if outcome.passed:
            yield f"{what} passes for {outcome.target}{_WHERE.get(outcome.ran_on or '', '')}."
            continue
        state = f"{what} {'fails' if outcome.status == 'failed' else 'is not checked'} for {outcome.target}"
        yield (
            f"{state} in the same way."
            if outcome.reason in said
            else f"{state}:\n{textwrap.indent(outcome.reason, '  ')}"
        )
        said.add(outcome.reason)
