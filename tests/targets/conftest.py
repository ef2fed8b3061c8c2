import pytest

from tests.project import ROOT


@pytest.fixture
def digits(project):
    project.with_examples().manifest((ROOT / "irforge/starter/models.toml").read_text())
    return project
