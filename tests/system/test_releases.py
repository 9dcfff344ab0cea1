"""What any release has stored must open in this one. A failure here calls for a migration."""

import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch
from safetensors.torch import load_file

from tests.support.releases import RELEASED, answers
from whyrec import tables
from whyrec.storage import serialise


@pytest.fixture(scope="module", params=sorted(RELEASED.glob("*.zip")), ids=lambda path: path.stem)
def release(request, tmp_path_factory):
    shutil.unpack_archive(request.param, folder := tmp_path_factory.mktemp("release"))
    return folder


def test_its_models_load_and_answer_as_they_did(release):
    folders = {folder.name: folder for folder in (release / "models").iterdir()}
    now = {name: answers(serialise.load(folder), release) for name, folder in folders.items()}
    then = {name: load_file(folder / "answers.safetensors") for name, folder in folders.items()}
    assert "grounded" in then
    torch.testing.assert_close(now, then, rtol=1e-4, atol=1e-4)


def test_its_tables_have_todays_columns(release):
    then = {path.stem: pq.read_schema(path) for path in (release / "tables").iterdir()}
    assert "reviews" in then
    for name, stored in then.items():
        today = tables.TABLES[name].schema
        # `Warehouse.allow_nulls` migrates a column that has become nullable.
        relaxed = (
            each.with_nullable(each.nullable or today.field(each.name).nullable) for each in stored
        )
        assert pa.schema(relaxed) == today
