"""irforge replaces and removes only what it wrote."""

import errno
import json
import os
import random
import shutil
import subprocess

import pytest

from irforge.base.files import published
from tests import networks
from tests.project import Project, full_disk

pytestmark = pytest.mark.tier("rest")

MANIFEST = '[models.m]\nonnx_model = "m.onnx"\ntargets = ["CPU", "MYRIAD"]\n'
STRICT = MANIFEST + "[models.m.validate]\ntolerance = { atol = 1e-12, rtol = 0 }\n"
BLOB, XML = "cache/blobs/m/FP16/MYRIAD/m.blob", "cache/ir/m/FP16/m.xml"


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("ownership") / "project")
    networks.convnet(project / "m.onnx")
    networks.convnet(project / "other.onnx", seed=1)
    project.manifest(MANIFEST).run()
    return project


@pytest.fixture
def built(template, tmp_path):
    return Project(shutil.copytree(template.root, tmp_path / "project"))


@pytest.fixture
def restored(built):
    """As CI leaves a checkout, with the store and nothing else of the cache."""
    for item in (built / "cache").iterdir():
        if item.name != "store":
            shutil.rmtree(item) if item.is_dir() else item.unlink()
    return built


def test_a_source_in_the_ir_folder_is_never_changed(built):
    before = built.outputs("m.[xb][mi][ln]")
    shutil.copytree((built / XML).parent, built / "given")
    given = f'model = "given/m.xml"\nirs.FP16.model = "{XML}"\n'
    built.manifest(f"[models.m]\n{given}").run("convert"), built.run("clean")
    assert len(before) == 2 and built.outputs() == before
    built.manifest(f'[models.m]\nonnx_model = "other.onnx"\n[models.pinned]\n{given}')
    assert "is a model's source" in built.run("convert", "model=m", expect=1).text and built.outputs() == before


def test_a_file_in_the_way_is_an_error_and_stays(restored):
    mine = [restored.write(name, "mine") for name in (XML, "cache/blobs/m/FP16/MYRIAD/m.json")]
    restored.run("clean")
    assert f"{XML} is in the way" in restored.run("compile", expect=1).task("convert")["reason"]
    assert [file.read_text() for file in mine] == ["mine"] * 2 and len(restored.outputs()) == 2


@pytest.mark.tier("main")
def test_an_edited_output_is_set_aside_and_not_lost(built):
    good = built.outputs()
    built.write(XML, "tuned by hand")
    assert f"{XML} had been changed" in built.run("convert").text and built.outputs() == good
    assert [file.read_text() for file in (built / "cache/edited").glob("*/m.xml")] == ["tuned by hand"]


@pytest.mark.tier("quick")
@pytest.mark.parametrize("name", ["reports/index.html", "store/FORMAT"])
def test_a_cache_folder_with_the_users_files_is_refused(project, name):
    mine = project.manifest(f'{MANIFEST}[build]\ncache_dir = "work"').write(f"work/{name}", "mine")
    for command in (["compile"], ["gc", "--max-size=0"]):
        assert f"holds {name.partition('/')[0]}, which irforge did not write" in project.run(*command, expect=3).text
    assert [path for path in (project / "work").rglob("*") if path.is_file()] == [mine] and mine.read_text() == "mine"


def test_git_ignores_a_cache_that_add_has_made(project):
    networks.convnet(project / "m.onnx")
    project.run("add", "m.onnx")
    staged = subprocess.run(
        "git init -q && git add -A && git ls-files", shell=True, cwd=project.root, capture_output=True
    )
    assert (project / "cache/store").is_dir() and staged.stdout.split() == [b"m.onnx", b"models.toml"]


def test_git_still_sees_the_users_files_in_a_cache_from_before_it_was_marked(built):
    for name in (".irforge", ".gitignore"):
        (built / "cache" / name).unlink()
    built.write("cache/mine.txt", "mine")
    built.run("convert")
    staged = subprocess.check_output("git init -q && git add -A && git ls-files cache", shell=True, cwd=built.root)
    assert staged.split() == [b"cache/mine.txt"]


@pytest.mark.tier("quick")
def test_a_fresh_runner_may_have_a_bundle_in_its_usual_place(project):
    project.manifest(MANIFEST).write("cache/release/cam-1.tar.gz", "from another job")
    project.run("gc", "--max-size=0")


def test_what_the_manifest_drops_goes_and_what_a_run_leaves_out_stays(built):
    everything = built.outputs()
    built.run("compile", "target=CPU", "model=m"), built.run("convert")
    built.write("second.toml", '[models.second]\nonnx_model = "m.onnx"')
    built.run("convert", "manifest=second.toml")
    assert built.outputs("m.*") == everything
    built.manifest('[models.m]\nonnx_model = "m.onnx"')
    assert f"Removed {BLOB}" in built.run("convert").text and not (built / BLOB).parent.exists()
    built.run("compile", "target=MYRIAD"), built.run("compile")
    assert built.outputs("m.*") == everything
    built.manifest('[models.renamed]\nonnx_model = "m.onnx"').run("clean")
    assert sorted(built.outputs()) == ["cache/ir/second/FP16/second.bin", "cache/ir/second/FP16/second.xml"]


@pytest.mark.parametrize("lost", ["state/outputs-*", "state", "state store", "state/outputs-* store ../models.lock"])
def test_outputs_are_known_without_the_ledger(built, lost):
    """An earlier irforge kept none. The stamps, the store, the lock and the sidecars stand in for it."""
    built.run("compile")
    for path in [path for pattern in lost.split() for path in (built / "cache").glob(pattern)]:
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    if "lock" not in lost:
        built.edit("models.toml", "[models.m]", "[models.renamed]")
    built.run("clean")
    assert not built.outputs()


def test_outputs_that_leave_an_old_folder_are_named(built):
    run = built.manifest(f'{MANIFEST}[build]\ncompiled_model_dir = "v2"').run("compile")
    assert f"Removed {BLOB}" in run.text and (built / "v2/m/FP16/MYRIAD/m.blob").exists()


def test_the_users_copy_of_an_output_folder_stays(restored):
    restored.run("compile")
    copy = shutil.copytree((restored / BLOB).parent, restored / "cache/blobs/m/FP16/MYRIAD-v1")
    shutil.rmtree(restored / "cache/state")
    restored.run("compile"), restored.run("clean")
    assert sorted(path.name for path in copy.iterdir()) == ["m.blob", "m.json"]


@pytest.mark.tier("main")
def test_a_failed_artifact_is_withheld_until_it_passes(built):
    good = built.outputs()
    run = built.manifest(STRICT).run("target=MYRIAD", expect=1)
    kept = "cache/failed/m/FP16/MYRIAD/m.blob"
    assert kept in run.task("compile")["outputs"] and (built / kept).exists() and not (built / BLOB).exists()
    assert built.run("target=MYRIAD", expect=1).having("failed") == {"validate:m:MYRIAD"}
    assert built.stale() == {"compile:m:FP16:MYRIAD": "it is not recorded"}
    assert "failed validation" in built.run("plan", "--check", expect=1).text
    shutil.rmtree(built / "cache/state")
    assert "withheld" in built.run("compile", "target=MYRIAD", expect=1).text and not (built / BLOB).exists()
    built.manifest(MANIFEST).run("compile")
    assert built.outputs() == good and not (built / kept).exists() and built.stale() == {}


def test_an_artifact_whose_scale_is_refused_is_withheld(built):
    built.manifest(f"{MANIFEST}mo_params.scale = 0.003921").run("target=MYRIAD", expect=1)
    assert "withheld" in built.run("compile", "target=MYRIAD", expect=1).text and not (built / BLOB).exists()


def test_missing_data_does_not_withhold_an_artifact(built):
    built.manifest(f'{MANIFEST}validate.data = "absent.npy"').run(expect=1)
    assert (built / BLOB).exists()


def test_a_full_disk_names_the_file(built):
    with pytest.raises(OSError) as raised, published(built / "result.bin"):
        os.write(os.open("/dev/full", os.O_WRONLY), b"x")
    assert (raised.value.errno, raised.value.filename) == (errno.ENOSPC, str(built / "result.bin"))
    shutil.rmtree(built / "cache/reports")
    run = built.run("convert", expect=1, **full_disk(200))
    assert "cache/reports/last-run.json cannot be written" in run.text


_COMMANDS = [
    [],
    ["convert"],
    ["compile", "target=MYRIAD"],
    ["validate", "target=CPU"],
    ["clean"],
    ["forget"],
    ["gc", "--max-size=0"],
    ["gc", "--max-age=0s"],
    ["plan"],
    ["init"],
    ["release", "version=1"],
    ["release", "version=2"],
]
_MANIFESTS = [
    MANIFEST,
    STRICT,
    MANIFEST.replace('"CPU", ', ""),
    MANIFEST.replace("models.m", "models.n"),
    MANIFEST.replace("m.onnx", "absent.onnx"),
    f'{MANIFEST}[build]\ncompiled_model_dir = "deploy"',
]
_NAMES = ["notes.txt", ".hidden", "m.xml", "n.bin", "m.blob", "m.json", "GPU.csv", "ab/cd", "tmp/x", "project-2.tar.gz"]


def _scatter(project, chance):
    """Returns the new files, which are old enough for any sweep to want them."""
    folders = [project.root, *sorted(path for path in project.root.rglob("*") if path.is_dir())]
    folders += [project / name for name in ("deploy/m/FP16/GPU", "cache/ir/n/FP32", "cache/store/partial")]
    files = {}
    for folder in (folder for folder in folders if "/store/tmp/" not in str(folder) and len(folder.parts) < 13):
        name = chance.choice(_NAMES)
        if not (folder / name).exists() and not (folder / name).parent.is_file():
            files[path] = project.write(path := folder / name, chance.randbytes(20).hex()).read_text()
            for aged in (path, path.parent):
                os.utime(aged, (1, 1))
    return files


def test_no_sequence_of_commands_touches_a_foreign_file(template, tmp_path, long):
    for seed in range(25 if long else 1):
        chance = random.Random(seed)
        project = Project(shutil.copytree(template.root, tmp_path / str(seed) / "project"))
        mine = project.write("tools/downloads/thesis.pdf", "mine")
        (
            project.write("tools/mo-0123456789abcdef/file", "old"),
            project.write("tools/mo-0123456789abcdef.install.lock", ""),
        )
        foreign, history = {mine: "mine"}, []
        for step, command in enumerate(chance.sample(_COMMANDS * 2, 24) if long else chance.sample(_COMMANDS, 12)):
            if step % 6 == 0:
                foreign |= {
                    path: text for path, text in _scatter(project, chance).items() if "mo-0123" not in str(path)
                }
            if chance.random() < 0.4:
                history.append(text := chance.choice(_MANIFESTS))
                project.manifest(text)
            if chance.random() < 0.2:
                history.append("lose the state")
                for path in [*(project / "cache/state").glob("outputs-*"), project / "cache/state/doit.sqlite"]:
                    path.unlink(missing_ok=True)
            history.append(command)
            env = {"IRFORGE_TOOLCHAINS": str(project / "tools")} if command[:1] == ["gc"] else {}
            project.run(*command, expect=None, env=env)
            changed = [str(path) for path, text in foreign.items() if not path.is_file() or path.read_text() != text]
            assert not changed, json.dumps([seed, history])
        assert len(foreign) > 30 and not (project / "tools/mo-0123456789abcdef").exists()


def test_builds_at_once_both_reach_the_ledger(built):
    both = '[defaults]\nonnx_model = "m.onnx"\n[models.left]\n[models.right]\n'
    built.manifest(both)
    builds = [built.start("compile", f"model={name}") for name in ("left", "right")]
    assert [(build.communicate(timeout=300), build.returncode)[1] for build in builds] == [0, 0]
    assert {name.split("/")[2] for name in built.outputs()} == {"left", "right"}
    (built / "models.lock").unlink()
    built.manifest("").run()
    assert not built.outputs()
