"""What any release has stored must open in this one. A failure here calls for a migration."""

import shutil

import pyarrow.parquet as pq
import pytest
import torch
from deltalake import DeltaTable, Schema
from safetensors.torch import load_file

from tests.support.releases import RELEASED, answers
from whyrec import tables
from whyrec.storage import serialise
from whyrec.storage.warehouse import Warehouse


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


def test_its_tables_migrate_to_todays_columns(release, tmp_path):
    warehouse = Warehouse(str(tmp_path))
    then = {path.stem: pq.read_schema(path) for path in (release / "tables").iterdir()}
    assert "reviews" in then
    for name, stored in then.items():
        table = tables.TABLES[name]
        DeltaTable.create(warehouse.location(table), stored)
        assert warehouse.read(table).schema == table.schema
        warehouse.migrate(table)
        version = warehouse.version(table)
        warehouse.migrate(table)
        assert warehouse.version(table) == version
        assert shape(warehouse.open(table).schema()) == shape(Schema.from_arrow(table.schema))


def shape(schema):
    return {each.name: (each.type.to_json(), each.nullable) for each in schema.fields}
