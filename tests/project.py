"""A project folder that tests build with the real command line."""

import contextlib
import hashlib
import json
import os
import resource
import shutil
import signal
import subprocess
import sys
import textwrap
import time
from pathlib import Path

from irforge.engine.store import entry as layout
from irforge.engine.store.local import Store
from irforge.engine.toolchains.manager import Toolchains

ROOT = Path(__file__).parent.parent
CORPUS = Path(os.environ.get("IRFORGE_CORPUS", ROOT.parent / "shared" / "corpus"))


def sha256(path):
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()


def in_toolchain(name, *command, cwd=None, check=True):
    """Runs a program of a toolchain; "python" is its interpreter, with any add-on."""
    tools = Toolchains(ROOT, {}, print).environment(name)
    variables = tools.variables | {"PYTHONPATH": os.pathsep.join([*tools.paths, str(ROOT)])}
    done = subprocess.run(list(map(str, command)), env=variables, cwd=cwd, capture_output=True, text=True)
    assert not check or done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return found


def full_disk(room):
    """Return the options of `Project.run` under which no file can grow past `room` bytes."""
    return {
        "preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
        "env": {"COVERAGE_PROCESS_CONFIG": ""},  # Coverage could not write its data either.
    }


def heed_interrupts():
    """A shell starts its background jobs with SIGINT ignored, and their children inherit that."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


class Run:
    def __init__(self, done, report):
        self.code, self.text = done.returncode, done.stdout + done.stderr
        self.stdout = done.stdout
        self.tasks = json.loads(report.read_text())["tasks"] if report.exists() else []

    def task(self, step, model=None, target=None, precision=None):
        wanted = {"step": step, "model": model, "target": target, "precision": precision}
        (found,) = [task for task in self.tasks if all(value in (None, task[key]) for key, value in wanted.items())]
        return found

    def having(self, status):
        return {
            ":".join(filter(None, (t["step"], t["model"], t["target"]))) for t in self.tasks if t["status"] == status
        }

    @property
    def statuses(self):
        return {task["status"] for task in self.tasks}


class Project:
    def __init__(self, root):
        self.root = root
        root.mkdir(parents=True, exist_ok=True)

    def __truediv__(self, name):
        return self.root / name

    def write(self, name, content):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else textwrap.dedent(content).encode())
        return path

    def manifest(self, text):
        self.write("models.toml", text)
        return self

    def edit(self, name, old, new):
        text = (self.root / name).read_text()
        assert old in text
        (self.root / name).write_text(text.replace(old, new))

    def with_examples(self):
        shutil.copytree(ROOT / "models", self.root / "models")
        return self

    def with_corpus(self):
        (self.root / "c").symlink_to(CORPUS)
        return self

    def with_own_irforge(self, monkeypatch):
        """Builds with a copy of irforge, laid out as a wheel is, which the test may edit under `own/irforge`."""
        shutil.copytree(ROOT / "irforge", self / "own/irforge", ignore=shutil.ignore_patterns("__pycache__"))
        monkeypatch.setenv("PYTHONPATH", str(self / "own"))
        return self

    def append(self, name, text):
        with open(self.root / name, "a") as file:
            file.write(f"\n{textwrap.dedent(text)}\n")

    def actions(self, *arguments, **options):
        """Builds, and returns the kinds of the actions that ran."""
        shutil.rmtree(self / "cache/logs", ignore_errors=True)
        self.run(*arguments, **options)
        return {log.stem.rpartition("-")[2] for log in (self / "cache/logs").glob("*/*.log")}

    def stale(self, *variables):
        """What `plan --check` finds in a checkout with no store and no toolchain."""
        (self / "cache").mkdir(exist_ok=True)
        kept = (self / "cache").rename(self / "cache-kept")
        run = self.run(
            "plan", "--check", "--json", *variables, env={"IRFORGE_TOOLCHAINS": "/proc/nowhere"}, expect=None
        )
        shutil.rmtree(self / "cache", ignore_errors=True)
        kept.rename(self / "cache")
        found = json.loads(run.stdout)["out_of_date"]
        assert run.code == bool(found)
        return found

    def copy(self, destination):
        """As a fresh checkout elsewhere would be."""
        shutil.copytree(self.root, destination, symlinks=True, ignore=shutil.ignore_patterns("cache"))
        return Project(destination)

    def start(self, *arguments, env=None, program="irforge", **options):
        command = [Path(sys.executable).parent / program, *map(str, arguments)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen(command, cwd=self.root, env=os.environ | (env or {}), **(pipes | options))

    def run(self, *arguments, expect=0, **options):
        report = self.root / "cache/reports/last-run.json"
        report.unlink(missing_ok=True)
        process = self.start(*arguments, **options)
        done = subprocess.CompletedProcess(process.args, 0, *process.communicate(timeout=900))
        done.returncode = process.returncode
        run = Run(done, report)
        assert "Traceback" not in run.text and "bug in irforge" not in run.text, run.text
        assert expect is None or run.code == expect, run.text
        return run

    def outputs(self, pattern="*"):
        files = (path for folder in ("ir", "blobs") for path in (self.root / "cache" / folder).rglob(pattern))
        return {str(p.relative_to(self.root)): sha256(p) for p in files if p.is_file() and not p.name.startswith(".")}

    def sidecar(self, model, target="MYRIAD", precision="FP16"):
        return json.loads((self.root / f"cache/blobs/{model}/{precision}/{target}/{model}.json").read_text())

    def blob(self, model, precision="FP16"):
        return self / f"cache/blobs/{model}/{precision}/MYRIAD/{model}.blob"

    def _entry(self, name, having):
        entries = {
            path: layout.decode(path.parent.name + path.name, path.read_bytes())
            for path in (self / "cache/store/actions").glob("*/*")
        }
        (found,) = [(path, entry) for path, entry in entries.items() if name in entry.files and having in entry.data]
        return found

    def compilers_blob(self):
        """The only blob of the project, as it was before it got its gains."""
        with contextlib.closing(Store(self / "cache/store")) as store:
            return store.path(self._entry("model.blob", "names")[1].files["model.blob"].digest).read_bytes()

    def tamper(self, name, change, having):
        """Changes a file in the store, as a tool with a bug would have. `having` is a key of its action's result."""
        store, (path, entry) = Store(self / "cache/store"), self._entry(name, having)
        changed = store.take(self.write("cache/changed", change(store.path(entry.files[name].digest).read_bytes())))
        path.write_bytes(
            layout.encode(path.parent.name + path.name, layout.Entry(entry.files | {name: changed}, entry.data))
        )
        store.close()
        self.run("forget")

    def ir(self, model, precision="FP16"):
        return self / f"cache/ir/{model}/{precision}/{model}.xml"

    def substitute(self, irs):
        """Wherever the store gives an IR that `irs` maps to another, it gives that one. Returns how many it changed."""
        store = Store(self / "cache/store")

        def parts(xml):
            return {f"model{suffix}": xml.with_suffix(suffix) for suffix in (".xml", ".bin")}

        wanted = {
            frozenset((name, sha256(path)) for name, path in parts(own).items()): {
                name: store.take(self.write("cache/changed", path.read_bytes())) for name, path in parts(other).items()
            }
            for own, other in irs.items()
        }
        changed = 0
        for path in (self.root / "cache/store/actions").glob("*/*"):
            key = path.parent.name + path.name
            entry = layout.decode(key, path.read_bytes())
            if files := wanted.get(frozenset((name, file.digest) for name, file in entry.files.items())):
                store.put_entry(key, layout.Entry(files, entry.data))
                changed += 1
        store.close()
        return changed

    def plant(self, model, wrong, precision="FP16"):
        """Makes the store give `wrong`'s IR for `model`, as a converter with a bug would have."""
        assert self.substitute({self.ir(model, precision): self.ir(wrong, precision)}) == 1
        self.run("forget")
