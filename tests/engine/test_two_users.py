"""Root comes first, and then nobody: neither may trip on a file that the other left on the machine."""

import contextlib
import os
import pwd
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from irforge.engine import slots
from irforge.engine.toolchains import table
from tests import networks
from tests.project import ROOT, in_toolchain

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="only root can run a process as a second user")

MUTEX = Path("/tmp/mvnc.mutex")
COMPILE = """
from converters.targets.myriad.compile import run
run({"precisions": {"inputs": {"image": "FP16"}, "outputs": {"scores": "FP16"}}, "interleaved": [], "settings": {}})
"""
AS_THE_PLUGIN = """
import ctypes, fcntl, os, sys
from converters.targets.myriad import mutex
mutex.PATH = sys.argv[1]
mutex.share()
fcntl.flock(ctypes.CDLL(None).open(sys.argv[1].encode(), os.O_CREAT, 0o660), fcntl.LOCK_EX | fcntl.LOCK_NB)
"""
# This interpreter may lie where only root can read it, so it imports first and changes user afterwards.
ON_THE_HOST = """
import fcntl, os, pathlib, pwd, sys
from irforge.engine import slots
from irforge.engine.store import trim
from irforge.engine.toolchains import manager, table
table.lock_digest("myriad"), manager.platform.toolchain_problem()
user = pwd.getpwnam("nobody")
os.setgroups([]), os.setgid(user.pw_gid), os.setuid(user.pw_uid)
slots.MACHINE_FOLDER, devices = pathlib.Path("tmp"), table.home() / "devices"
"""


def link_or_copy(source, destination):
    try:
        os.link(source, destination)
    except OSError:
        shutil.copy2(source, destination)


@pytest.fixture(scope="module")
def machine():
    """A folder that everyone can read, with the workers' code and the myriad toolchain."""
    in_toolchain("myriad", "true")
    with tempfile.TemporaryDirectory(prefix="irforge-users-", dir="/tmp") as name:
        (folder := Path(name)).chmod(0o755)
        shutil.copytree(table.folder_of("myriad"), folder / "myriad", symlinks=True, copy_function=link_or_copy)
        shutil.copytree(ROOT / "converters", folder / "converters")
        (folder / "tmp").mkdir()
        (folder / "tmp").chmod(0o1777)
        yield folder


def as_user(name, machine, code, *arguments, cwd="/"):
    user = pwd.getpwnam(name)
    command = [machine / "myriad/bin/python", "-B", "-c", code, *arguments]
    variables = {"PYTHONPATH": machine, "LD_LIBRARY_PATH": machine / "myriad/lib"}
    who = {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": [], "umask": 0o077}
    return subprocess.run(command, cwd=cwd, env=variables, capture_output=True, text=True, **who)


def state(path):
    found = path.stat()
    return found.st_ino, found.st_mode, found.st_uid, found.st_ctime_ns


def test_anyone_compiles_after_a_stock_tool_of_roots(machine, project):
    networks.convnet(project / "m.onnx")
    project.manifest(
        '[models.m]\nonnx_model = "m.onnx"\nconverter = "ovc"\ntargets = [{ name = "MYRIAD", lowered_ir = true }]'
    )
    existed = MUTEX.exists()
    project.run("compile")
    assert MUTEX.exists() == existed
    for part in ("in", "out", "tmp"):
        (machine / "action" / part).mkdir(parents=True)
        shutil.chown(machine / "action" / part, "nobody")
    for suffix in (".xml", ".bin"):
        shutil.copyfile(project.blob("m").with_suffix(suffix), machine / f"action/in/model{suffix}")
    with contextlib.ExitStack() as later:
        if not existed:
            os.close(os.open(MUTEX, os.O_CREAT | os.O_EXCL, 0o660))  # As the plugin leaves it.
            later.callback(MUTEX.unlink)
        before = state(MUTEX)
        done = as_user("nobody", machine, COMPILE, cwd=machine / "action")
        assert done.returncode == 0, done.stdout + done.stderr
        assert state(MUTEX) == before
    assert (machine / "action/out/model.blob").read_bytes() == project.compilers_blob()


@pytest.mark.parametrize("users", [("root", "nobody"), ("nobody", "root")])
def test_users_of_a_stick_share_the_plugins_lock(machine, users):
    import fcntl

    path = machine / "tmp" / users[0]
    assert [as_user(name, machine, AS_THE_PLUGIN, path).stderr for name in users] == ["", ""]
    with open(path) as another_program:
        fcntl.flock(another_program, fcntl.LOCK_EX)
        assert "BlockingIOError" in as_user(users[1], machine, AS_THE_PLUGIN, path).stderr


def test_a_stick_is_not_used_without_the_lock(machine):
    (path := machine / "tmp/stock").touch(0o660)
    before = state(path)
    assert "needs its lock file" in as_user("nobody", machine, AS_THE_PLUGIN, path).stderr and state(path) == before


def on_the_host(machine, code):
    variables = os.environ | {"IRFORGE_TOOLCHAINS": str(machine / "tools")}
    command = [sys.executable, "-c", ON_THE_HOST + code]
    done = subprocess.run(command, cwd=machine, env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def test_a_device_serves_one_user_at_a_time_from_roots_toolchains(machine, monkeypatch):
    monkeypatch.setattr(slots, "MACHINE_FOLDER", machine / "tmp")
    claim = "with slots.claim_device(devices, ['MYRIAD.1', 'MYRIAD.2']) as unit: print(unit, flush=True)"
    with slots.claim_device(machine / "tools/devices", ["MYRIAD.1"]):
        assert on_the_host(machine, f"print(slots.is_claimed(devices, 'MYRIAD.1'))\n{claim}") == ["True", "MYRIAD.2"]
    assert on_the_host(machine, claim) == ["MYRIAD.1"]
    assert not slots.is_claimed(machine / "tools/devices", "MYRIAD.2")


def test_gc_leaves_another_users_toolchains(machine):
    (machine / "tools/mo-1").mkdir(parents=True)
    for name in ("mo-1/irforge-ready", "mo-1.install.lock", "mo-1.use.lock"):
        (machine / "tools" / name).write_text("x")
    assert on_the_host(machine, "print(trim.trim_toolchains(trim.Limits(0, 0), dry=False)[0])") == ["0"]
    assert (machine / "tools/mo-1/irforge-ready").exists()


def test_another_user_holds_roots_toolchain_against_gc(machine, monkeypatch):
    monkeypatch.setenv("IRFORGE_TOOLCHAINS", str(machine / "tools"))
    (folder := table.folder_of("myriad")).mkdir(parents=True)
    table.ready_marker(folder).touch()
    Path(f"{folder}.use.lock").touch(0o644)
    held = f"""
(tools := manager.Toolchains(pathlib.Path(), {{}}, print)).environment("myriad")
try:
    fcntl.flock(open("{folder}.use.lock"), fcntl.LOCK_EX | fcntl.LOCK_NB)
except BlockingIOError:
    print("held")
"""
    assert on_the_host(machine, held) == ["held"]
