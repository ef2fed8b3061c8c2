"""What it takes to add a metric, a framework, a target and a stage, each to a copy of irforge."""

import json
import shutil
import tomllib
import zipfile

import pytest

import irforge.plugin
from tests import networks
from tests.project import ROOT
from tests.watching import watching

MODEL = '[models.m]\nonnx_model = "m.onnx"\nconverter = "ovc"\n'
EXAMPLE = ROOT / "docs/examples/plugin"


@pytest.fixture
def own(project, monkeypatch):
    networks.convnet(project / "m.onnx")
    return project.with_own_irforge(monkeypatch)


def test_a_metric_is_one_module_and_one_line(own):
    own.write(
        "own/irforge/converters/validate/metrics/mae.py",
        """
        from ..scoring.metric import Mean

        class Metric(Mean):
            name = "mae"

            def __init__(self, times):
                self._times = times

            def add(self, predictions, truth):
                for got, wanted in zip(predictions["values"], truth["values"]):
                    self.take(self._times * abs(got - wanted).mean(), 1)
        """,
    )
    line = '"mae": Kind(False, "reference", False, "raw", {"times": (Positive, 1)}),'
    own.edit("own/irforge/spec/manifest/metrics.py", "METRICS = {", f"METRICS = {{\n    {line}")
    own.manifest(MODEL + 'validate.metrics = [{ type = "mae", max = 0.01, max_drop = 0.01 }]')
    assert 0 < own.run().task("validate")["metrics"]["mae"] < 0.001
    own.edit("models.toml", "max =", "times = 100000, max =")
    reason = own.run(expect=1).task("validate")["reason"]
    assert "above its max of 0.01" in reason and "mae rose from the source's 0" in reason
    own.edit("models.toml", "max =", "most =")
    assert "most: unknown key" in own.run(expect=3).text and '"mae"' in own.run("schema").stdout


def test_a_framework_is_one_module_on_each_side_and_one_line(own):
    own.write(
        "own/irforge/rules/frameworks/backwards.py",
        """
        from irforge.engine.action import Action
        from irforge.rules.files import own
        from irforge.rules.products import Source, Tool

        def gather(ctx, model):
            files = {"model": own(ctx, model, "backwards_model").file}
            turned = ctx.run(Action("references.backwards:turn", "openvino", files, {})).file("model.onnx", "the model")
            form = {"framework": "onnx", "path": "model.onnx"}
            return Source({"model.onnx": turned}, form, Tool("references.backwards", "openvino"))
        """,
    )
    own.write(
        "own/irforge/converters/references/backwards.py",
        """
        from pathlib import Path
        from .onnx import run

        def turn(options):
            Path("out/model.onnx").write_bytes(Path("in/model").read_bytes()[::-1])
            return {}
        """,
    )
    line = '"backwards": Format("backwards", (("backwards_model",),), ovc=True, seconds=0.2),'
    own.edit("own/irforge/rules/formats.py", "FORMATS = {", f"FORMATS = {{\n    {line}")
    own.write("m.xnno", (own / "m.onnx").read_bytes()[::-1])
    assert own.manifest('[models.m]\nbackwards_model = "m.xnno"\nconverter = "ovc"').run().statuses == {"built"}
    assert own.stale() == {} and "backwards_model" in own.run("schema").stdout


def test_a_target_is_one_module_on_each_side_and_one_line(own):
    own.write(
        "own/irforge/rules/targets/plain.py",
        """
        from irforge.engine.action import Action
        from irforge.rules.products import Artifact, Runner
        from irforge.rules.family import Family
        from irforge.rules.tensors import plan
        from irforge.spec.manifest.schema import TargetOptions

        def compile(ctx, variant, ir):
            return Artifact({".xml": ir.files["model.xml"]}, plan(ctx, variant, ir.signature), {})

        def runner(ctx, variant, ir, artifact):
            return Runner(Action("devices.plain", "openvino", ir.files, {}), "device")

        FAMILY = Family(TargetOptions, compile, runner, suffix=".xml")
        """,
    )
    own.write(
        "own/irforge/converters/devices/plain.py",
        """
        from ..contracts import Contract, Inferred, Nothing
        from ..ir import inference
        from . import running

        def _load(options, interface, timing):
            return running.Loaded(inference.on_the_cpu(inference.read(), interface["signature"]))

        run, timing = running.actions(Contract("devices.plain", Nothing, Inferred), _load)
        """,
    )
    own.edit("own/irforge/rules/targets.py", "MODULES = {", 'MODULES = {\n    "PLAIN": "plain",')
    assert own.manifest(MODEL).run("target=plain").task("validate")["metrics"]["latency_ms"] > 0


def test_a_stage_that_gathers_others_is_one_rule_and_one_row(own):
    own.write(
        "own/irforge/rules/bundle.py",
        """
        from irforge.rules.products import Made

        def run(ctx, variant, ir, artifacts, reports):
            lines = [f"{v.target.name} {list(a.files)} {r.ran_on}" for (v, a), (_, r) in zip(artifacts, reports)]
            return Made(None, {".txt": "\\n".join(lines).encode(), ".xml": ir.files["model.xml"]})
        """,
    )
    row = """Stage("Bundle them", "precision", ("convert", "compile", "validate"), "irforge.rules.bundle:run",
        "{compiled}/{model}/{precision}/all", (".txt", ".xml"), locked=lambda variant: True)"""
    own.edit("own/irforge/stages/table.py", "    ),\n}", f'    ),\n    "bundle": {row},\n}}')
    own.manifest(MODEL + 'targets = ["CPU", "MYRIAD"]')
    assert [task["action"] for task in json.loads(own.run("plan", "--json").stdout)["tasks"]][-1] == "depends"
    assert own.run("bundle").task("bundle")["outputs"] and "bundle them" in own.run("--help").text
    bundle = own / "cache/blobs/m/FP16/all.txt"
    assert bundle.read_text() == "CPU ['.blob'] device\nMYRIAD ['.blob'] emulator"
    assert (
        '<testsuite tests="1"' in (junit := (own / "cache/reports/junit.xml").read_text()) and 'name="bundle"' in junit
    )
    assert "bundle:m:FP16" in json.loads((own / "models.lock").read_text())["artifacts"] and own.stale() == {}
    assert own.run().statuses == {"up-to-date"}
    own.run("target=MYRIAD")
    assert bundle.read_text() == "MYRIAD ['.blob'] emulator"
    own.append("models.toml", "validate.tolerance = { atol = 0 }")
    assert own.run(expect=1).task("bundle")["status"] == "skipped" and not bundle.exists()


@pytest.fixture
def zipped(project, tmp_path, monkeypatch):
    """With the example plug-in installed outside it."""
    package = tomllib.loads((EXAMPLE / "pyproject.toml").read_text())["project"]
    site, (point,) = shutil.copytree(EXAMPLE, tmp_path / "site"), package["entry-points"]["irforge.targets"].items()
    project.write(
        site / "irforge_zipped-1.dist-info/METADATA", f"Name: {package['name']}\nVersion: {package['version']}"
    )
    project.write(site / "irforge_zipped-1.dist-info/entry_points.txt", f"[irforge.targets]\n{' = '.join(point)}")
    monkeypatch.setenv("PYTHONPATH", str(site))
    networks.convnet(project / "m.onnx")
    return project.manifest(MODEL + 'targets = [{ name = "ZIPPED", method = "lzma" }]'), site


def test_the_example_plugin(zipped):
    project, site = zipped
    task = project.run().task("validate")
    assert (
        task["evidence"] == "device"
        and 0 < task["metrics"]["max_abs_error"] < 0.01 < task["metrics"]["latency_ms"] * 10
    )
    with zipfile.ZipFile(project / "cache/blobs/m/FP16/ZIPPED/m.zip") as archive:
        assert archive.read("model.xml") == (project / "cache/ir/m/FP16/m.xml").read_bytes()
    assert (
        project.sidecar("m", "ZIPPED")["unpacked_bytes"] > 1000
        and str(site) not in (project / "models.lock").read_text()
    )
    project.append("models.toml", 'validate.metrics = [{ type = "agreement" }]')
    assert project.actions() == {"validate.scoring.score"} and project.stale() == {}

    project.edit(site / "irforge_zipped-1.dist-info/METADATA", "1.0", "1.1")
    assert project.stale() == {"compile:m:FP16:ZIPPED": "its target's plug-in changed"}
    assert (
        project.actions() == {"targets.plugin.action", "targets.plugin.run", "plugins.device.timing"}
        and project.stale() == {}
    )

    project.edit(site / "irforge_zipped/inside.py", "{name: outputs", '{name + "s": outputs')
    assert 'gave no output "scores"' in project.run(expect=1).task("validate")["reason"]
    project.edit(site / "irforge_zipped/__init__.py", 'data["size"]', 'data["szie"]')
    assert "The plug-in for ZIPPED failed (KeyError: 'szie', at" in project.run(expect=1).task("compile")["reason"]
    project.edit(site / "irforge_zipped/inside.py", 'options["method"]', 'options["mehtod"]')
    assert "A plug-in's own code failed (KeyError: 'mehtod')" in project.run(expect=1).task("compile")["reason"]


def test_an_edit_to_any_module_of_a_plugin_takes_effect(zipped):
    project, site = zipped
    project.edit(site / "irforge_zipped/__init__.py", 'result.data["size"]', "SIZE")
    project.append(site / "irforge_zipped/__init__.py", "from irforge_zipped.helper import SIZE")
    for size in (1, 22):
        project.write(site / "irforge_zipped/helper.py", f"SIZE = {size}")
        project.run("compile")
        assert project.sidecar("m", "ZIPPED")["unpacked_bytes"] == size
    with watching(project, "compile") as watch:
        watch.round()
        project.write(site / "new.py", "SIZE = 333").rename(site / "irforge_zipped/helper.py")
        assert "A plug-in has changed" in watch.round()
        assert project.sidecar("m", "ZIPPED")["unpacked_bytes"] == 333


def test_the_docs_name_all_that_the_public_module_has():
    page = (ROOT / "docs/plugins.md").read_text()
    members = [
        name for name in (*vars(irforge.plugin.Context), *irforge.plugin.Context.__annotations__) if name[0] != "_"
    ]
    assert [
        name for name in (*irforge.plugin.__all__, *members, *irforge.plugin.Family._fields) if f"`{name}" not in page
    ] == []
    assert len(irforge.plugin.__all__) == 24
