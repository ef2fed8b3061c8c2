"""Asks git about a repository, and writes nothing into it."""

import os
import subprocess
from collections.abc import Iterable
from pathlib import Path
from typing import Self

from irforge.base.errors import ConfigError, did_you_mean
from irforge.base.redact import redact

_SET_FOR_HOOKS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX")
_VARIABLES = {"GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0", "GIT_LITERAL_PATHSPECS": "1"}
_SETTINGS = ("-c", "core.splitIndex=false", "-c", "diff.autoRefreshIndex=true", "-c", f"core.hooksPath={os.devnull}")


class GitFailed(ConfigError):
    pass


class Repository:
    def __init__(self, top: Path) -> None:
        self.top = top

    @classmethod
    def around(cls, folder: Path) -> Self:
        return cls(Path(cls(folder).text("rev-parse", "--show-toplevel")))

    def run(self, *arguments: str, index: Path | None = None, stdin: Iterable[str] = ()) -> str:
        """Return git's output. `index` stands in for the repository's own, and `stdin` has paths for standard input."""
        variables = {name: value for name, value in os.environ.items() if name not in _SET_FOR_HOOKS} | _VARIABLES
        variables |= {"GIT_INDEX_FILE": str(index)} if index else {}
        command, paths = ["git", "-C", str(self.top), *_SETTINGS, *arguments], "".join(f"{path}\0" for path in stdin)
        try:
            done = subprocess.run(command, input=os.fsencode(paths), env=variables, capture_output=True)
        except FileNotFoundError:
            raise GitFailed("git is not installed.") from None
        if done.returncode:
            raise GitFailed(redact(f"git {arguments[0]} said: {done.stderr.decode(errors='replace').strip()}"))
        return os.fsdecode(done.stdout)

    def text(self, *arguments: str) -> str:
        return self.run(*arguments).removesuffix("\n")

    def items(self, command: str, *arguments: str, index: Path | None = None) -> list[str]:
        return self.run(command, "-z", *arguments, index=index).split("\0")[:-1]

    def find(self, revision: str) -> str | None:
        try:
            return self.text("rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}")
        except GitFailed:
            return None

    def commit(self, revision: str) -> str:
        """Return a revision's commit. `main...` is where HEAD left main, as it is for `git diff`."""
        name = revision.removesuffix("...HEAD").removesuffix("...")
        if not (commit := self.find(name)):
            raise ConfigError(self._why_unknown(name))
        if name == revision:
            return commit
        try:
            return self.text("merge-base", commit, "HEAD")
        except GitFailed:
            advice = _DEEPEN if self._is_shallow() else f"Compare with {name} itself."
            raise ConfigError(f"{name} and HEAD have no commit in common here. {advice}") from None

    def unsaved(self) -> tuple[list[str], list[str]]:
        """Return the files that differ from HEAD, and those that git neither tracks nor ignores."""
        rows = self.items("status", "--porcelain", "--no-renames", "--untracked-files=all")
        changed = [row[3:] for row in rows if row[0] != "?"]
        return changed + self._changed_unseen(), [row[3:] for row in rows if row[0] == "?"]

    def _changed_unseen(self) -> list[str]:
        """Return the changed files that `git status` passes over, as they are assume-unchanged or skip-worktree."""
        rows = (row.split("\t", 1) for row in self.items("ls-files", "-v", "--stage") if row[0] != "H")
        plain = ((name, facts.split()[2]) for facts, name in rows if facts.split()[1].startswith("100"))
        there = ((name, digest) for name, digest in plain if (self.top / name).is_file())
        return [name for name, digest in there if self.text("hash-object", "--", name) != digest]

    def _is_shallow(self) -> bool:
        return self.text("rev-parse", "--is-shallow-repository") == "true"

    def _why_unknown(self, name: str) -> str:
        known = self.text("for-each-ref", "--format=%(refname:short)").splitlines()
        unknown = f'"{name}" is no revision of this repository, and no bundle or saved report.'
        if ".." in name:
            return f"{unknown} Give one revision: the other side is always the working tree."
        if remote := [ref for ref in known if ref.partition("/")[2] == name]:
            return f'{unknown} Did you mean "{remote[0]}"?'
        if self._is_shallow():
            return f"{unknown} {_DEEPEN}"
        if not self.find("HEAD"):
            return f"{unknown} Nothing is committed yet."
        return unknown + (did_you_mean(name, known) or " Check its name, or `git fetch` it.")


_DEEPEN = (
    "This is a shallow clone, which may lack it. `git fetch --depth 1 origin BRANCH` brings a branch as FETCH_HEAD, "
    "and `git fetch --unshallow` the history. In CI, set fetch-depth: 0 on GitHub, or GIT_DEPTH: 0 on GitLab."
)
