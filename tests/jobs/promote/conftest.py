import shutil

import pyarrow as pa
import pytest

from tests.support.promoted import EXAMPLES, TODAY, WORSE, Workspace
from whyrec import tables
from whyrec.jobs.train.stage import train


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("home"))
    rows = [
        row | {"context": {}, "source_file": "", "content_hash": 0, "ingested_at": 0}
        for row in EXAMPLES.to_pylist()
    ]
    workspace.warehouse.append(tables.REVIEWS, pa.Table.from_pylist(rows, tables.REVIEWS.schema))
    workspace.snapshot(TODAY)
    assert workspace.night().promoted
    for change in ("train.seed=1", WORSE):
        train(workspace.load(change), "bias", TODAY)
    return workspace


@pytest.fixture
def home(trained, tmp_path):
    """Version 1 is the champion, and the others have not been judged."""
    return Workspace(shutil.copytree(trained.home, tmp_path / "home"))
