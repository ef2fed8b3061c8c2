"""Performs irforge's actions in a toolchain, each in a fork. It reads a request a line, and prints exit codes."""

import importlib
import json
import os
import signal
import sys

from converters.runtime.protocol import perform

SECONDS = 60


def _switch_off(names):
    """To show that the hunt finds the faults which these lowering rules avoid."""
    from converters.targets.myriad.lowering.rules import RULES

    for rules in RULES.values():
        rules[:] = [rule for rule in rules if rule.__name__ not in names]


def _perform(folder, kind, options, without):
    if without and kind == "targets.myriad.lowering.lower":
        _switch_off(without.split(","))
    os.chdir(folder)
    log = os.open("log", os.O_WRONLY | os.O_CREAT, 0o644)
    os.dup2(log, 1)
    os.dup2(log, 2)
    signal.alarm(SECONDS)
    perform(kind, options)


def main():
    for name in sys.argv[1:]:
        module, _, function = name.partition(":")
        loaded = importlib.import_module(module)
        if function:
            getattr(loaded, function)()
    for line in sys.stdin:
        if not (child := os.fork()):
            try:
                _perform(*json.loads(line))
            finally:
                os._exit(0)
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)


if __name__ == "__main__":
    main()
