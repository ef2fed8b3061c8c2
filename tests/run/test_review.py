"""The parts of `irforge diff` that need no build: a revision's files, the limits, and the comment's size."""

import numpy as np
import pytest
from msgspec.structs import replace

from converters.validate.scoring import flips
from irforge.run.about import About, Interface, Tensor, Trial
from irforge.run.git import Repository
from irforge.run.results.entries import Entry
from irforge.run.review import changes, limits, rows
from irforge.run.review.checkout import Checkout
from irforge.run.review.comparing import Comparison
from irforge.run.review.side import Side
from irforge.spec.manifest.schema import Baseline
from irforge.ui.reports import review_forms
from tests.project import Project
from tests.repositories import commit, git, state

pytestmark = pytest.mark.tier("quick")


def test_a_checkout_has_the_revisions_files_and_is_lent_what_git_does_not_track(project, tmp_path):
    inner = Project(tmp_path / "inner")
    inner.write("weights", "old")
    commit(inner)
    for name in ("same", "edited", "deleted", "hidden", "data/1", "v/2", "was a file", "naïve\nname"):
        project.write(name, "old")
    project.write(".gitignore", "*.big\n")
    (project / "latest").symlink_to("v/2")
    commit(project)
    git(project, "submodule", "-q", "add", inner.root, "zoo")
    base = commit(project)
    git(project, "update-index", "--assume-unchanged", "hidden")
    for name in ("deleted", "was a file"):
        (project / name).unlink()
    for name in (
        "edited",
        "hidden",
        "v/2",
        "zoo/weights",
        "naïve\nname",
        "was a file/now",
        "staged",
        "data/2",
        "data/x.big",
        "loose",
        "../outside",
    ):
        project.write(name, "new")
    git(project, "add", "staged", "was a file")
    before = state(project)

    checkout = Checkout(Repository.around(project.root), base, tmp_path / "scratch")
    checkout.complete({project / "data"}, 1)

    def read(*names):
        return {(checkout.top / name).read_text() if (checkout.top / name).exists() else None for name in names}

    assert read(
        "same", "edited", "deleted", "hidden", "data/1", "latest", "zoo/weights", "was a file", "naïve\nname"
    ) == {"old"}
    assert read("staged", "data/2") == {None} and read("data/x.big", "loose", "../outside") == {"new"}
    names = ("same", "data", "data/1", "latest", "zoo/weights", "loose")
    assert [name for name in names if checkout.touches(project / name)] == ["data", "latest", "zoo/weights"]
    assert [name for name in names if checkout.lends(checkout.top / name)] == ["loose"]
    assert state(project) == before


def entry(outputs=(("y", [1, 10]),), blob="a", spread=None, **fields):
    interface = Interface([Tensor("x", [1, 3], "U8")], [Tensor(name, shape, "FP16") for name, shape in outputs])
    usual = Entry(model="m", name="m", precision="FP16", target="CPU", verdict="passed", evidence="device", size=100)
    about = About("CPU", interface, 100, {".blob": blob}, {}, {}, {})
    return replace(usual, artifact=about, trial=Trial("", spread_ms=spread, machine="this"), **fields)


SLOW = {"blob": "b", "latency_ms": 20, "spread": (19, 21)}
QUICK = {"latency_ms": 10, "spread": (9, 11)}


@pytest.mark.parametrize(
    ("before", "after", "given", "wanted"),
    [
        ({"metrics": {"a": 0.98}}, {"metrics": {"a": 0.975}}, {}, []),
        ({"metrics": {"a": 0.98}}, {"metrics": {"a": 0.9749}}, {}, ["a"]),
        ({"metrics": {"a": 0.98}}, {"metrics": {"renamed": 0.98}}, {}, []),
        ({"metrics": {"a": 0.98, "matching": 1}}, {"metrics": {"renamed": 0.5}, "blob": "b"}, {}, ["a"]),
        ({"metrics": {"matching": 1}}, {"metrics": {"matching": 0.97}}, {}, []),
        ({"metrics": {"a": 0.98}}, {"metrics": {"a": None}}, {}, ["a"]),
        ({"metrics": {"e": 0.2}}, {"metrics": {"e": 0.1}, "lower_is_better": ["e"]}, {}, []),
        ({"metrics": {"e": 0.1}}, {"metrics": {"e": 0.2}, "lower_is_better": ["e"]}, {}, ["e"]),
        ({"verdict": "failed"}, {}, {}, []),
        ({}, {"verdict": "unchecked"}, {}, ["verdict"]),
        ({}, {"size": 1000}, {}, []),
        ({}, {"size": 111}, {"max_size_increase": 0.1}, ["size"]),
        (QUICK, SLOW, {}, []),
        (QUICK, SLOW, {"max_latency_increase": 0.5}, ["latency"]),
        (QUICK, SLOW | {"spread": (10.5, 30)}, {"max_latency_increase": 0.5}, []),
        (QUICK, SLOW | {"blob": "a"}, {"max_latency_increase": 0.5}, []),
        ({}, {"outputs": [("y", [1, 11])]}, {}, ["shape of y"]),
        ({}, {"outputs": [("more", [4]), ("z", [1, 10])]}, {}, ["output name", "output"]),
        ({"outputs": [("a", [1]), ("b", [1])]}, {"outputs": [("b", [1]), ("a", [1])]}, {}, ["output order"]),
    ],
)
def test_what_is_a_regression(before, after, given, wanted):
    old, new = entry(**before), entry(**after)
    both = [*changes.between(old, new), changes.latency(old, new, in_turn=bool(old.latency_ms))]
    found = [own for own in both if limits.broken_by(own, Baseline(**given), old, new)]
    assert [own.subject or own.kind for own in found] == wanted


def test_a_new_precision_or_winner_is_compared_with_the_one_that_it_replaces():
    rivals = [entry(name=f"m@{size}", objective="smallest", precision="INT8", size=size) for size in (60, 50)]
    (row,) = rows.paired([entry()], rivals)
    assert (row.before.name, row.after.name) == ("m", "m@50")
    found = rows.paired([entry()], [entry(precision="FP32"), entry(precision="INT8")])
    assert [(row.before.precision, row.after.precision) for row in found] == [("FP16", "FP32"), ("FP16", "INT8")]


@pytest.mark.parametrize("mark", ["--assume-unchanged", "--skip-worktree"])
def test_an_edit_that_git_is_told_to_overlook_is_still_unsaved(project, mark):
    for name in ("same", "edited"):
        project.write(name, "old")
    commit(project)
    git(project, "update-index", mark, "same", "edited")
    project.write("edited", "new")
    assert Repository.around(project.root).unsaved() == (["edited"], [])


def test_a_detection_flips_when_it_is_gone_and_not_when_it_crosses_a_threshold():
    def flip(*after):
        before = np.array([[1, 0.31, 0, 0, 10, 10], [2, 0.9, 20, 20, 30, 30]])
        found = flips.between("s", "detections", before, np.array(after), str)
        return found and (found["before"], found["after"])

    assert flip([1, 0.29, 0, 0, 10, 11], [2, 0.7, 21, 20, 30, 30]) is None
    assert flip([1, 0.31, 0, 0, 10, 10], [3, 0.9, 20, 20, 30, 30]) == (["2"], ["3"])


def test_the_comment_fits_however_much_changed():
    many = [rows.Row(None, entry(model=f"model-{index}")) for index in range(2000)]
    comment = review_forms.markdown(Comparison("p", Side(kind="revision", label="main"), many))
    assert 50_000 < len(comment) < 65_536 and "more do not fit here" in comment
