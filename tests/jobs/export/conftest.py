from datetime import date

import pyarrow as pa
import pytest

from whyrec import tables
from whyrec.settings import load
from whyrec.storage.warehouse import Warehouse

DAY = date(2024, 3, 1)
QUOTE = {"review_id": "r1", "feature": "pool", "polarity": 1, "sentence": 'A "fine"\npool é'}
LISTED = {"model": "grounded", "rank": 1, "item_id": "i1", "score": -0.5, "as_of": DAY}
LISTED |= {"explanation": "Liked.", "evidence": [QUOTE], "is_generated": False, "model_version": 1}


class Dataset:
    """Two items, and a list for ann and for bob."""

    def __init__(self, home, name):
        self.settings = load(name, home=home)
        self.warehouse = Warehouse.of(self.settings)
        rex = {"item_id": "i1", "name": "Rex", "categories": ["Inn"], "attributes": {"wifi": "yes"}}
        self.store(tables.ITEMS, rex, {"item_id": "i2"})
        self.recommend_to("ann", "bob")

    def store(self, table, *rows):
        self.warehouse.overwrite(table, pa.Table.from_pylist(list(rows), table.schema))

    def recommend_to(self, *users, **columns):
        self.store(tables.RECOMMENDATIONS, *(LISTED | {"user_id": u} | columns for u in users))

    def lose_the_recommendations_files(self):
        for file in self.settings.home.glob("warehouse/*/recommendations/model=*/*.parquet"):
            file.unlink()


@pytest.fixture
def hotels(tmp_path):
    return Dataset(tmp_path / "home", "hotels")


@pytest.fixture
def books(tmp_path):
    return Dataset(tmp_path / "home", "books")


@pytest.fixture
def with_changes(hotels, monkeypatch):
    """A table with dates inside a list, and an internal column."""
    periods = pa.list_(pa.struct({"since": tables.DATE, "share": tables.FLOAT}))
    columns = (
        tables.ITEM_ID,
        tables.Column("periods", periods, ""),
        tables.Column("seen_at", tables.TIME, "", nullable=True),
        tables.Column("vector", pa.list_(tables.FLOAT), ""),
    )
    table = tables.Table("item_changes", "", ("item_id",), columns)
    monkeypatch.setitem(tables.TABLES, table.name, table)
    row = {"item_id": "i1", "periods": [{"since": DAY, "share": float("nan")}], "vector": [1.0]}
    hotels.store(table, row | {"seen_at": 1_709_251_200_000_000})
    return table
