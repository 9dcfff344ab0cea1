import shutil

import pytest

from tests.support.workspace import SETTINGS, Workspace
from whyrec import sample


@pytest.fixture(scope="session")
def ran(spark, tmp_path_factory):
    """A workspace after one run. Tests that change it take `copy`."""
    home = tmp_path_factory.mktemp("it's a home")
    (home / "whyrec.toml").write_text(SETTINGS)
    sample.write_dump(home / "landing", users=300)
    workspace = Workspace(home)
    workspace.result = workspace.json("run")
    return workspace


@pytest.fixture
def copy(ran, tmp_path):
    return Workspace(shutil.copytree(ran.home, tmp_path / "home"))
