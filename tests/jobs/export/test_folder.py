import csv
import json
from datetime import date

import pyarrow.parquet as pq
import pytest

from whyrec import tables
from whyrec.errors import WhyrecError
from whyrec.jobs.export.stage import export


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir() if file.is_file()}


def csv_rows(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_parquet_holds_each_stored_table_as_it_is(hotels, out):
    assert export(hotels.settings, out) == [
        {"target": f"{out}/*.parquet", "table": "items", "rows": 2},
        {"target": f"{out}/*.parquet", "table": "recommendations", "rows": 2},
    ]
    assert sorted(contents(out)) == ["items.parquet", "recommendations.parquet"]
    for table in (tables.ITEMS, tables.RECOMMENDATIONS):
        exported = pq.read_table(out / f"{table.name}.parquet")
        assert exported.to_pylist() == hotels.warehouse.read(table).to_pylist()


def test_json_lines_nest_and_leave_out_internal_columns(hotels, with_changes, out):
    export(hotels.settings, out, "jsonl")

    rex, unnamed = map(json.loads, (out / "items.jsonl").read_bytes().splitlines())
    assert (rex["attributes"], unnamed["name"]) == ({"wifi": "yes"}, None)
    assert json.loads((out / "item_changes.jsonl").read_bytes()) == {
        "item_id": "i1",
        "periods": [{"since": "2024-03-01", "share": None}],
        "seen_at": "2024-03-01T00:00:00Z",
    }


def test_csv_keeps_text_from_being_a_formula_and_numbers_as_they_are(hotels, out):
    names = ["=1+1", "+1", "-2+3", "@SUM(A1)", " =A1", "\t=A1", "A = B", "nul\0"]
    hotels.store(tables.ITEMS, *({"item_id": f"i{n}", "name": s} for n, s in enumerate(names)))
    hotels.recommend_to("-yelp_Id", "-cmd|'/c calc'!A0", explanation="=A1")
    export(hotels.settings, out, "csv")

    shown = [row["name"] for row in csv_rows(out / "items.csv")]
    assert shown == [*(f"'{name}" for name in names[:6]), "A = B", "nul\ufffd"]
    plain, hostile = csv_rows(out / "recommendations.csv")
    assert (plain["user_id"], hostile["user_id"]) == ("-yelp_Id", "'-cmd|'/c calc'!A0")
    assert (plain["score"], plain["explanation"], plain["as_of"]) == ("-0.5", "'=A1", "2024-03-01")
    assert json.loads(plain["evidence"])[0]["sentence"] == 'A "fine"\npool é'


def test_a_table_of_many_batches_or_of_none(hotels, out):
    hotels.store(tables.ITEMS)
    hotels.recommend_to(*map(str, range(20_000)))

    assert [row["rows"] for row in export(hotels.settings, out)] == [0, 20_000]
    assert pq.read_table(out / "items.parquet").column_names == tables.ITEMS.schema.names
    file = pq.ParquetFile(out / "recommendations.parquet")
    assert file.num_row_groups > 1
    assert set(file.read()["as_of"].to_pylist()) == {date(2024, 3, 1)}


def test_a_file_is_replaced_under_its_reader_and_keeps_its_mode(hotels, out):
    export(hotels.settings, out, "csv")
    (path := out / "recommendations.csv").chmod(0o640)
    before = path.read_bytes()
    hotels.recommend_to("cy")
    with path.open("rb") as reader:
        export(hotels.settings, out, "csv")
        assert reader.read() == before

    assert [row["user_id"] for row in csv_rows(path)] == ["cy"]
    assert path.stat().st_mode & 0o777 == 0o640


def test_a_failure_in_the_last_table_leaves_the_old_export_whole(hotels, out):
    export(hotels.settings, out)
    before = contents(out)
    hotels.store(tables.ITEMS, {"item_id": "new"})
    hotels.lose_the_recommendations_files()
    with pytest.raises(Exception, match="not found"):
        export(hotels.settings, out)

    assert contents(out) == before
    assert not list(out.rglob("*.draft"))


def test_an_export_that_was_killed_between_two_renames_can_be_repeated(hotels, out):
    export(hotels.settings, out, "csv")
    old = (path := out / "recommendations.csv").read_bytes()
    hotels.recommend_to("cy")
    export(hotels.settings, out, "csv")
    path.write_bytes(old)
    export(hotels.settings, out, "csv")

    assert [row["user_id"] for row in csv_rows(path)] == ["cy"]


@pytest.mark.parametrize("was_exported", [False, True])
def test_a_users_file_is_never_replaced(hotels, out, was_exported):
    out.mkdir()
    if was_exported:
        export(hotels.settings, out, "csv")
    (out / "recommendations.csv").write_text("mine")
    before = contents(out)
    with pytest.raises(WhyrecError, match=r"did not write .*recommendations\.csv"):
        export(hotels.settings, out, "csv")

    assert contents(out) == before


def test_each_dataset_needs_its_own_folder(hotels, books, out):
    export(hotels.settings, out)
    with pytest.raises(WhyrecError, match="export of dataset hotels"):
        export(books.settings, out)

    export(books.settings, out / "{dataset}")
    assert (out / "books/items.parquet").exists()


def test_a_file_is_no_folder(hotels, out):
    out.write_text("mine")
    with pytest.raises(WhyrecError, match="Not a directory"):
        export(hotels.settings, out)
