"""Runs the examples of docs/guides/querying.md on tables that ingest wrote."""

import re
import shlex
from pathlib import Path

import pytest

from whyrec.jobs.ingest.stage import ingest

PAGE = (Path(__file__).parents[2] / "docs" / "guides" / "querying.md").read_text()
DUMP = """user_id,hotel_id,hotel_name,rating,trip_type,date
ann,1,Inn,3,business,2020-01-01
bo,1,Inn,4,business,2020-01-01
cy,1,Inn,1,family,2020-01-01
di,1,Inn,1,,
ann,2,Lodge,5,business,2020-01-01
bo,2,Lodge,0,business,2020-01-01
"""
BEST = [("Lodge", 5, 1), ("Inn", 3.5, 2)]


def examples(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)


@pytest.fixture(scope="module")
def warehouse(make_job, tmp_path_factory):
    dump = tmp_path_factory.mktemp("landing") / "reviews.csv"
    dump.write_text(DUMP)
    ingest(job := make_job(), [str(dump)])
    return job.warehouse


def test_sql(warehouse):
    (command,), (query,) = examples("sh"), examples("sql")
    rejects = warehouse.query(shlex.split(command)[-1]).to_pylist()
    assert rejects == [{"reason": "rating out of range", "records": 1}]
    assert [tuple(row.values()) for row in warehouse.query(query).to_pylist()] == BEST


@pytest.mark.parametrize("library", ["pyspark", "duckdb", "polars"])
def test_python(warehouse, spark, library):
    (example,) = (code for code in examples("python") if library in code)
    names = {"warehouse": warehouse.root, "spark": spark}
    exec(example, names)
    assert list(map(tuple, names["best"])) == BEST
