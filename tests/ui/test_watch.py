"""`irforge watch`."""

import glob
import os
import shutil
import signal
import time
from pathlib import Path

import numpy as np
import pytest

from tests import networks, servers, stand_ins
from tests.project import heed_interrupts, wait_until
from tests.watching import watching

pytestmark = pytest.mark.tier("rest")

MANIFEST = '[models.a]\nonnx_model = "a.onnx"\n[models.b]\nonnx_model = "b.onnx"\n'


def descendants(pid):
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    children = {int(child) for own in lists for child in own.read_text().split()}
    return children.union(*map(descendants, children))


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def replace(path, content):
    """At once, so that exactly one build follows."""
    path.with_suffix(".new").write_bytes(content)
    path.with_suffix(".new").replace(path)


@pytest.fixture
def two(project):
    for seed, name in enumerate("ab"):
        networks.convnet(project / f"{name}.onnx", seed)
    return project.manifest(MANIFEST)


@pytest.mark.tier("main")
def test_an_edit_rebuilds_its_model_alone_with_the_same_workers_and_the_same_bytes(two, tmp_path):
    with watching(two, "target=MYRIAD", preexec_fn=heed_interrupts) as watch:
        assert "6 built" in watch.round()
        workers = descendants(watch.process.pid)
        two.write("notes.txt", "no build reads this")
        replace(two / "a.onnx", networks.convnet(tmp_path / "new.onnx", 7).read_bytes())
        text = watch.round()
        assert "Changed: a.onnx\n" in text and "3 built, 3 up-to-date" in text and "convert:b" not in text
        assert len(workers) > 3 and all(map(is_running, workers))
        watch.process.send_signal(signal.SIGINT)
        assert watch.process.wait(30) == 0
    wait_until(lambda: not any(map(is_running, workers)))
    assert two.run("target=MYRIAD").statuses == {"up-to-date"}
    clean = two.copy(tmp_path / "clean")
    clean.run("target=MYRIAD")
    assert clean.outputs() == two.outputs()


def test_it_survives_a_broken_manifest_a_half_written_model_and_a_missing_one(two):
    whole = (two / "a.onnx").read_bytes()
    two.manifest("[models.a")
    with watching(two, "convert") as watch:
        assert "models.toml" in watch.round()
        replace(two / "models.toml", MANIFEST.encode())
        assert "2 built" in watch.round()

        replace(two / "a.onnx", whole[: len(whole) // 2])
        assert "1 failed" in watch.round() and not two.ir("a").exists()
        with open(two / "a.onnx", "ab") as file:
            file.write(whole[len(whole) // 2 :])
        assert "1 restored" in watch.round() and two.ir("a").exists()

        replace(two / "models.toml", MANIFEST.replace("b.onnx", "runs/not/yet/b.onnx").encode())
        assert "does not exist" in watch.round()
        os.renames(two / "b.onnx", two / "runs/not/yet/b.onnx")
        while "failed" in watch.round():
            pass
        assert two.ir("b").exists()

        networks.convnet(two / "other/yet/b.onnx", 7)
        time.sleep(0.5)
        (two / "runs/not").rename(two / "old")
        (two / "other").rename(two / "runs/not")
        while "1 built" not in watch.round():
            pass


def test_a_model_that_was_still_being_written_as_it_was_read_is_built_again(two, tmp_path):
    new = networks.convnet(tmp_path / "new.onnx", 7).read_bytes()
    with watching(two, "convert", "model=a") as watch:
        while not glob.glob(str(two / "cache/store/tmp/*/*/in/model.onnx")) and not two.ir("a").exists():
            (two / "a.onnx").touch()
            time.sleep(0.002)
        wait_until(lambda: glob.glob(str(two / "cache/store/tmp/*/*/log")) or two.ir("a").exists())
        replace(two / "a.onnx", new)
        assert "1 built" in watch.round() and "1 built" in watch.round()


def test_it_goes_on_once_a_broken_lock_is_mended(two):
    two.write("models.lock", "<<<<<<< HEAD")
    with watching(two, "convert", "model=a") as watch:
        assert "models.lock cannot be read" in watch.round()
        (two / "models.lock").unlink()
        assert "1 built" in watch.round()


def test_the_file_that_a_failure_asks_for_starts_a_build(two):
    networks.convnet(two / "a.onnx", save_as_external_data=True, location="weights", size_threshold=0)
    (two / "weights").rename(two / "kept")
    (two / "b.onnx").rename(two / "kept.onnx")
    (two / "b.onnx").mkdir()
    two.manifest(MANIFEST + 'targets = [{ name = "MYRIAD", archive = "sdk" }]')
    with watching(two, "compile") as watch:
        assert "2 failed" in watch.round()
        (two / "kept").rename(two / "weights")
        assert "2 built, 1 failed" in watch.round()
        (two / "b.onnx").rmdir()
        assert "b.onnx does not exist" in watch.round()
        (two / "b.onnx").symlink_to("runs/best.onnx")
        assert "b.onnx is a link to nothing. Restore runs/best.onnx." in watch.round()
        os.renames(two / "kept.onnx", two / "runs/best.onnx")
        assert "sdk has no setupvars.sh" in watch.round()
        stand_ins.archive(two, "unpacked")
        (two / "unpacked").rename(two / "sdk")
        assert "1 built, 3 up-to-date" in watch.round()


def test_a_file_of_device_settings_is_watched(two):
    two.manifest('[models.a]\nonnx_model = "a.onnx"\ndevice_config = "cpu.yml"')
    with watching(two, "compile") as watch:
        assert "cpu.yml cannot be read" in watch.round()
        for streams in "12":
            replace(two / "cpu.yml", f"NUM_STREAMS: {streams}".encode())
            assert "Changed: cpu.yml\n" in watch.round()
            assert two.sidecar("a", "CPU")["options"]["CPU"]["NUM_STREAMS"] == streams


def test_data_in_a_folder_is_watched_and_the_cache_may_go(two):
    def sample(name, value):
        (two / name).parent.mkdir(parents=True, exist_ok=True)
        np.save(two / "sample.npy", np.full((1, 3, 8, 8), value, np.float32))
        (two / "sample.npy").rename(two / name)

    sample("data/deep/1.npy", 1)
    two.manifest('[models.a]\nonnx_model = "a.onnx"\nvalidate.data = "data"')
    with watching(two) as watch:
        watch.round()
        shutil.rmtree(two / "cache")
        sample("data/deep/2.npy", 2)
        assert "Changed: data\n" in watch.round()
        assert watch.tasks()[-1]["metrics"]["samples"] == 2

        (two / "data/new/empty").mkdir(parents=True)
        time.sleep(0.5)
        sample("data/new/empty/3.npy", 3)
        assert "Changed: data\n" in watch.round()

        replace(two / "models.toml", b'[models.a]\nonnx_model = "a.onnx"\nvalidate.data = "."')
        watch.round(), watch.round()
        time.sleep(0.5)  # Its own writes to the cache start no build.
        replace(two / "data/deep/1.npy", (two / "data/deep/2.npy").read_bytes())
        assert "Changed: data\n" in watch.round()


def test_workers_are_warmed_when_nothing_is_to_do_and_a_killed_one_is_replaced(two, tmp_path):
    two.run("convert")
    with watching(two, "convert") as watch:
        assert "2 up-to-date" in watch.round()
        wait_until(lambda: len(descendants(watch.process.pid)) > 1)
        for pid in descendants(watch.process.pid):
            os.kill(pid, signal.SIGKILL)
        replace(two / "a.onnx", networks.convnet(tmp_path / "new.onnx", 7).read_bytes())
        assert "1 built" in watch.round()


def test_it_starts_again_when_irforge_changes(two, monkeypatch):
    with watching(two.with_own_irforge(monkeypatch), "convert", "model=a") as watch:
        watch.round()
        two.append("own/irforge/converters/runtime/protocol.py", "EDITED = True")
        replace(two / "models.toml", MANIFEST.encode())
        text = watch.round()
        assert "starts again" in text and "1 built" in text


def test_it_outlasts_a_cluster_that_is_down(two, tmp_path):
    two.manifest(f"[build]\nremote_timeout = 1\n{MANIFEST}")
    address = f"tcp://127.0.0.1:{servers.free_ports(1)[0]}"
    with watching(two, f"scheduler={address}", f"remote={tmp_path}/shared") as watch:
        assert "cannot be reached" in watch.round()


def test_a_wrong_command_line_ends_it(project):
    assert "irforge init" in project.run("watch", expect=3).text
    assert '"release" is no step' in project.manifest("").run("watch", "release", expect=3).text
