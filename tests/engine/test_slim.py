"""What is taken from a new toolchain, and what is not."""

import shutil
import subprocess
import sys
from pathlib import Path

import rattler

from irforge.engine.toolchains import slim


def test_a_stripped_library_still_loads_and_other_files_stay(tmp_path):
    shutil.copytree(Path(rattler.__file__).parent, tmp_path / "rattler")
    (library,) = tmp_path.glob("rattler/*.so")
    content = library.read_bytes()
    # As if the table of sections came after a megabyte of symbols.
    table = int.from_bytes(content[40:48], "little")
    padded = content[:40] + (len(content) + 10**6).to_bytes(8, "little") + content[48:] + bytes(10**6)
    library.write_bytes(padded + content[table : table + 64 * int.from_bytes(content[60:62], "little")])
    kept = {tmp_path / "with-a-payload": library.read_bytes() + b"payload", tmp_path / "weights": bytes(10**6)}
    for path, own in kept.items():
        path.write_bytes(own)
    slim.strip(tmp_path)
    assert library.stat().st_size < len(content)
    assert all(path.read_bytes() == own for path, own in kept.items())
    code = "import rattler; print(rattler.__file__, rattler.Version('1.10') > rattler.Version('1.9'))"
    said = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    assert said.split() == [str(tmp_path / "rattler/__init__.py"), "True"]


def test_patterns_remove_and_spare_and_only_equal_files_are_shared(tmp_path):
    files = {"new/bin/gmm": "", "new/bin/nnet": "", "new/include/a.h": "", "new/same": "1", "new/other": "2"}
    for name, text in (files | {"old/same": "1", "old/other": "3"}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    new, old = tmp_path / "new", tmp_path / "old"
    slim.remove(new, ["include", "bin/*", "!bin/nnet*"])
    slim.share(new, [old])
    assert sorted(path.name for path in new.rglob("*")) == ["bin", "nnet", "other", "same"]
    assert (new / "same").samefile(old / "same") and (new / "other").read_text() == "2"
