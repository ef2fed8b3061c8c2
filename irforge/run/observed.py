"""What a task has seen of the world: for its stamp, its record in the lock, and the reason that it gives."""

import os
from typing import Any

from irforge.base.files import digest_of
from irforge.engine.action import Action
from irforge.engine.code import WORKER
from irforge.engine.toolchains.table import built_in
from irforge.run import probes
from irforge.run.build import Build


def _is_installed(label: str) -> bool:
    return os.path.isabs(label) or "site-packages" in label.split(os.sep)


class Observed:
    def __init__(self, build: Build) -> None:
        self.build = build
        self.watched: dict[str, str] = {}
        """The probes and their readings, of this task and of the tasks before it."""
        self.facts: dict[str, str] = {}
        """What went into this task's own actions, by a name fit to give as the reason for a rebuild."""
        self.ran = False
        self.unfetched = False
        """Whether a download could not be had, which says nothing of the model."""
        # The rest is for the lock, and also covers the tasks before.
        self.sources: dict[str, str] = {}
        self.filters: dict[str, list[str]] = {}
        """The suffixes that were asked for, of each folder in `sources` that was read in part."""
        self.settings: set[str] = set()
        """The keys of the model's table that were read."""
        self.identities: dict[str, str] = {}
        """The identity of each toolchain that was used."""
        self.modules: set[str] = set()

    def watch(self, probe: str) -> None:
        self.watched[probe] = probes.read(self.build, probe)

    def inherit(self, earlier: "Observed") -> None:
        self.watched |= earlier.watched
        self.sources |= earlier.sources
        self.filters |= earlier.filters
        self.settings |= earlier.settings
        self.identities |= earlier.identities
        self.modules |= earlier.modules

    def see(self, action: Action[Any]) -> None:
        toolchains = self.build.engine.toolchains
        identity = self.identities[action.toolchain] = toolchains.identity(action.toolchain)
        if toolchains.override(action.toolchain) or action.toolchain not in built_in():
            self.watched[f"toolchain:{action.toolchain}"] = identity
        self.modules |= set(action.modules) - set(WORKER)
        if action.provider and (script := action.inputs.get("plugin.py")) and _is_installed(script.label):
            self.sources.pop(script.label, None)  # Where a package is installed differs; its version stands for it.
        groups: dict[str, list[Any]] = {}
        for name, file in action.inputs.items():
            groups.setdefault(file.label, []).append([name, file.digest])
        facts = {label: digest_of(group) for label, group in groups.items()}
        for name, value in action.options.items():
            nested = value if name in ("params", "settings") else {name: value}
            facts |= {f"option {key}": digest_of(item) for key, item in nested.items()}
        facts |= {f"the {action.toolchain} toolchain": identity, f"irforge's {action.kind}": action.code()}
        if action.host:
            facts["the machine or its devices"] = digest_of(action.host)
        if action.provider:
            facts["the target's plug-in"] = digest_of(action.provider)
        for name, value in facts.items():
            self.facts.setdefault(name, value[:8])
