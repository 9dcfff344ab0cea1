import pytest
from deltalake import DeltaTable

from whyrec.expectations.validation import SuiteFailedError
from whyrec.jobs.runtime.spark_job import spark_schema
from whyrec.tables import MENTIONS


def mentions(spark, *rows):
    full = [(review, at, "Nice pool.", "pool", "pool", "Nice", sign) for review, at, sign in rows]
    return spark.createDataFrame(full, spark_schema(MENTIONS))


def test_what_spark_writes_opens_without_a_jvm(spark, job):
    job.check(MENTIONS, mentions(spark, ("it's", 0, 1), ("b", 0, -1))).replace()

    assert job.read(MENTIONS).count() == 2
    found = job.warehouse.read(MENTIONS, ["polarity"], review_id=["it's", "' OR ''='"])
    assert found.to_pylist() == [{"polarity": 1}]
    delta = DeltaTable(job.warehouse.location(MENTIONS))
    assert delta.protocol().min_reader_version == 1
    assert delta.schema().fields[2].metadata == {"comment": "The sentence that holds it."}


def test_a_failed_suite_names_each_expectation_and_its_values(spark, job):
    job.check(MENTIONS, mentions(spark, ("a", 0, 1))).append()
    bad = mentions(spark, ("b", 0, 7), ("twice", 1, 1), ("twice", 1, 0), (None, 0, 1))

    with pytest.raises(SuiteFailedError) as failure:
        job.check(MENTIONS, bad).append()

    message = str(failure.value)
    assert (
        "to_be_in_set (column=polarity, value_set=[-1, 0, 1]): 1 of 4 rows, such as [7]" in message
    )
    assert "to_not_be_null (column=review_id): 1 of 4 rows" in message
    assert "'review_id': 'twice'" in message
    assert job.warehouse.version(MENTIONS) == 1
