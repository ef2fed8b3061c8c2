"""A revision's files in a folder of their own: git writes those that differ, and the rest are links to the user's."""

import contextlib
import functools
import os
import shutil
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from irforge.base.errors import ConfigError
from irforge.run.git import Repository

_LINK, _SUBMODULE = "120000", "160000"
_POINTER = b"version https://git-lfs"


def _folders_of(names: Iterable[str]) -> set[str]:
    folders: set[str] = set()
    for name in names:
        while name and (name := name.rpartition("/")[0]) not in folders:
            folders.add(name)
    return folders


class Checkout:
    """A revision's files, by their names relative to the repository's top.

    It repeats the repository's whole path below `folder`, so that a path with `..` can be made to lead somewhere.
    """

    def __init__(self, repository: Repository, commit: str, folder: Path) -> None:
        self._git, self._commit, self._folder = repository, commit, folder
        self.top = self._mirrored(repository.top)
        self.top.mkdir(parents=True, exist_ok=True)
        scratch = folder / os.urandom(6).hex()
        self._index, self._its_index = scratch.with_suffix(".now"), scratch.with_suffix(".then")
        with contextlib.suppress(FileNotFoundError):  # `git diff` refreshes the index that it reads.
            shutil.copy2(repository.top / repository.text("rev-parse", "--git-path", "index"), self._index)
        repository.run("read-tree", commit, index=self._its_index)
        rows = (item.split("\t", 1) for item in repository.items("ls-files", "--stage", index=self._its_index))
        self._held = {name: facts.split()[:2] for facts, name in rows}
        """The mode and the hash of each file of the revision."""
        self._changed = self._differing()
        self._written: set[str] = set()
        self._lent: set[Path] = set()

    def inside(self, path: Path) -> Path:
        """Return where a path of the working tree is in here. One outside the repository stays."""
        return self._mirrored(path) if path.is_relative_to(self._git.top) else path

    def write(self, names: Iterable[str]) -> None:
        wanted = [name for name in names if name in self._held and name not in self._written]
        if files := [name for name in wanted if self._held[name][0] != _SUBMODULE]:
            arguments = ("--force", "--ignore-skip-worktree-bits") if self._is_sparse() else ("--force",)
            self._git.run(
                "checkout-index",
                *arguments,
                f"--prefix={self.top}/",
                "-z",
                "--stdin",
                index=self._its_index,
                stdin=files,
            )
        self._written.update(wanted)

    def complete(self, named: set[Path], climb: int) -> None:
        """Write or link all of the revision. What git does not track is lent, but for a new file in a folder read
        whole.

        `named` are the paths that the manifest may mean, and `climb` how many folders they go above the top.
        """
        for name in self._git.items("ls-files", "--others", "--exclude-standard", "--directory", index=self._index):
            if named & set((self._git.top / name).parents[: name.rstrip("/").count("/")]):
                self._changed.add(name.rstrip("/"))
        links = {name for name, (mode, _) in self._held.items() if mode == _LINK}
        self.write(written := self._changed | links)
        for name in written & self._held.keys():
            if self._held[name][0] == _SUBMODULE:
                self._submodule(name, named)
            elif name in links and (self.top / name).is_symlink():
                climb = max(climb, PurePosixPath(os.readlink(self.top / name)).parts.count("..") - name.count("/"))
        opened = _folders_of(written) | {""}
        for folder in sorted(opened):
            if folder not in self._held and (folder in self._holding or folder not in self._changed):
                self._lend(self._git.top / folder, written | opened)
        self._lend_above(climb)

    def reach(self, path: Path) -> None:
        """Make a path in here that goes above the top lead somewhere."""
        shared = Path(os.path.commonpath([self.top, os.path.normpath(path)]))
        self._lend_above(len(self.top.parts) - len(shared.parts))

    def _lend_above(self, climb: int) -> None:
        for parent in self._git.top.parents[:climb]:
            if parent not in self._lent:
                self._lend(parent, set())
                self._lent.add(parent)

    def touches(self, path: Path, *, listing: bool = False) -> bool:
        """Tell whether a path of the working tree may differ here. With `listing`, only a folder's names count."""
        for name in filter(None, map(self._name, {Path(os.path.normpath(path)), path.resolve()})):
            parts = PurePosixPath(name).parts
            if any("/".join(parts[:end]) in self._changed for end in range(1, len(parts) + 1)):
                return True
            if "/".join(parts) in (self._renamed_in if listing else self._changed_in):
                return True
        return False

    def lends(self, path: Path) -> bool:
        """Tell whether what a path in here leads to is the working tree's, and no part of the revision."""
        real = path.resolve()
        if real.is_relative_to(self._folder.resolve()):
            return False
        if not (name := self._name(real)):
            return True
        above = (str(parent) for parent in PurePosixPath(name).parents)
        return not (name in self._held or name in self._holding or any(parent in self._held for parent in above))

    @functools.cached_property
    def pointers(self) -> list[Path]:
        """The files that differ, and that Git LFS did not fill in."""
        pointers = []
        for path in (self.top / name for name in sorted(self._written)):
            with contextlib.suppress(OSError), open(path, "rb") as file:
                pointers += [path.resolve()] if file.read(len(_POINTER)) == _POINTER else []
        return pointers

    @functools.cached_property
    def _holding(self) -> set[str]:
        return _folders_of(self._held)

    @functools.cached_property
    def _changed_in(self) -> set[str]:
        return _folders_of(self._changed)

    @functools.cached_property
    def _renamed_in(self) -> set[str]:
        return _folders_of(n for n in self._changed if (n in self._held) != os.path.lexists(self._git.top / n))

    def _is_sparse(self) -> bool:
        return self._git.text("config", "--type=bool", "--default=false", "core.sparseCheckout") == "true"

    def _mirrored(self, path: Path) -> Path:
        return self._folder / "tree" / path.relative_to(path.anchor)

    def _name(self, path: Path) -> str | None:
        return path.relative_to(self._git.top).as_posix() if path.is_relative_to(self._git.top) else None

    def _differing(self) -> set[str]:
        options = ("--name-only", "--no-renames", "--no-relative", "--ignore-submodules=untracked")
        changed = set(self._git.items("diff", *options, self._commit, "--", index=self._index))
        flagged = (row for row in self._git.items("ls-files", "-v", index=self._index) if row[0] != "H")
        # git takes these for unchanged without looking.
        return changed | {row[2:] for row in flagged if os.path.lexists(self._git.top / row[2:])}

    def _submodule(self, name: str, named: set[Path]) -> None:
        inner, commit = Repository(self._git.top / name), self._held[name][1]
        if not ((inner.top / ".git").exists() and inner.find(commit)):
            advice = f"Run `git submodule update --init`, and `git -C {name} fetch origin {commit}`."
            raise ConfigError(f"The submodule {name} was at {commit[:10]}, which this clone lacks. {advice}")
        Checkout(inner, commit, self._folder).complete(named, 0)

    def _lend(self, folder: Path, apart: set[str]) -> None:
        mirror = self._mirrored(folder)
        with contextlib.suppress(FileNotFoundError, NotADirectoryError, PermissionError):
            for path in [
                entry for entry in folder.iterdir() if entry.name != ".git" and self._name(entry) not in apart
            ]:
                mirror.mkdir(parents=True, exist_ok=True)
                with contextlib.suppress(FileExistsError):
                    (mirror / path.name).symlink_to(path)
