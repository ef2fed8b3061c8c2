import os

import pytest

from irforge.engine import privacy
from tests.project import CORPUS, Project


def pytest_addoption(parser):
    parser.addoption(
        "--slow", action="store_true", help="also run the tests that take minutes, and the long fault suite"
    )


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--slow"):
        for item in items:
            if item.get_closest_marker("slow"):
                item.add_marker(pytest.mark.skip(reason="opt in with --slow"))


def pytest_configure(config):
    for name in ("GITHUB_STEP_SUMMARY", "IRFORGE_REMOTE", "IRFORGE_REMOTE_MODE", *privacy.CI_VARIABLES):
        os.environ.pop(name, None)


@pytest.fixture
def long(request):
    return request.config.getoption("--slow")


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "project")


@pytest.fixture(scope="session")
def corpus():
    if not CORPUS.is_dir():
        pytest.skip(f"the corpus of public models is not at {CORPUS}")
    return CORPUS
