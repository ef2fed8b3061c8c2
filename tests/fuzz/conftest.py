"""Feeds a parser damaged input. It must read it or refuse it in irforge's words, with no hang and little memory."""

import contextlib
import os
import random
import resource
import signal
import traceback
import warnings
from pathlib import Path

import pytest

from converters.contracts import Failure
from irforge.base.errors import InternalError, IrforgeError
from irforge.engine import failures

LONG = 40
"""Times as many rounds, under --slow."""
HANG_SECONDS = 10
"""Of this process's own CPU time, for input that takes a millisecond when sound."""
SPARE_MEMORY = 512 << 20


class Hang(BaseException):
    pass


def _hang(*_):
    raise Hang


@contextlib.contextmanager
def _bounded():
    before, handler = resource.getrlimit(resource.RLIMIT_DATA), signal.signal(signal.SIGVTALRM, _hang)
    used = int(Path("/proc/self/statm").read_text().split()[5]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_DATA, (used + SPARE_MEMORY, before[1]))
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, handler)
        resource.setrlimit(resource.RLIMIT_DATA, before)


def _refuses(parse, given):
    signal.setitimer(signal.ITIMER_VIRTUAL, HANG_SECONDS)
    try:
        parse(given)
    except (Failure, IrforgeError) as error:
        if isinstance(error.__context__, MemoryError):
            raise error.__context__ from None
        worded = failures.error_for(error) if isinstance(error, Failure) else error
        assert not isinstance(worded, InternalError) and str(worded)
        return True
    return False


@pytest.fixture(params=[1, pytest.param(LONG, marks=pytest.mark.slow)], ids=["quick", "long"])
def fuzz(request, tmp_path, monkeypatch):
    """`fuzz(parse, sound, damaged, rounds)`, in an empty folder. FUZZ_SEED picks other damage."""
    monkeypatch.chdir(tmp_path)

    def run(parse, sound, damaged, rounds=100):
        parse(sound)
        found, refused = {}, 0
        with _bounded():
            for number in range(rounds * request.param):
                given = damaged(random.Random(f"{os.environ.get('FUZZ_SEED', '')}{number}"))
                try:
                    refused += _refuses(parse, given)
                except (Exception, Hang) as error:
                    frames = traceback.extract_tb(error.__traceback__)
                    ours = [own for own in frames if own.filename.startswith(str(request.config.rootpath))]
                    ours = [own for own in ours if "-packages" not in own.filename and own.name != "_hang"]
                    place = f"{type(error).__name__} at " + " < ".join(
                        f"{Path(own.filename).name}:{own.lineno}" for own in ours[:-3:-1]
                    )
                    found.setdefault(place, f"round {number}: {place}: {str(error)[:150]}")
        if found:
            pytest.fail("\n".join(found.values()), pytrace=False)
        return refused

    return run
