"""What is taken from a new toolchain, and what is not."""

import pytest

from irforge.engine.toolchains import slim

pytestmark = pytest.mark.tier("quick")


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
