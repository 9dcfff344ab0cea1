from datetime import date

import pytest
from deltalake import DeltaTable, write_deltalake
from pyspark import StorageLevel

from whyrec.expectations.validation import SuiteFailedError
from whyrec.jobs.runtime.spark_job import spark_schema
from whyrec.tables import MENTIONS, VOCABULARY


@pytest.fixture(params=[192, 0], ids=["by the driver", "by the executors"])
def job(make_job, request):
    return make_job(f"spark.small_mb={request.param}")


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


def test_only_rows_below_the_bound_come_to_the_driver(spark, make_job):
    """Spark would store these, which are all alike, in far less than they take in memory."""
    job, one = make_job("spark.small_mb=1"), mentions(spark, ("a", 0, 1)).drop("position")
    few, many = (spark.range(n).toDF("position").crossJoin(one) for n in (100, 30_000))

    assert len(job.check(MENTIONS, few).copy) == 100
    assert job.check(MENTIONS, many).copy is None
    assert (
        job.check(
            MENTIONS, many.localCheckpoint(storageLevel=StorageLevel.DISK_ONLY), held=True
        ).copy
        is None
    )


def test_a_partition_is_replaced_alone_even_by_nothing_and_read_alone(spark, job):
    def put(snapshot, *tokens):
        rows = [(snapshot, date(2024, 1, 1), each, 1, False, 3, None) for each in tokens]
        frame = spark.createDataFrame(rows, spark_schema(VOCABULARY))
        job.check(VOCABULARY, frame).replace(snapshot=snapshot)

    def held(*version, **partition):
        rows = job.read(VOCABULARY, *version, **partition).select("snapshot", "token").collect()
        return sorted(map(tuple, rows))

    put("a", "pool", "spa")
    put("b", "gym")
    put("a", "bar")
    put("b")

    assert held(snapshot="a") == held() == [("a", "bar")]
    assert held(snapshot="b") == []
    assert held(2, snapshot="b") == [("b", "gym")]


def test_a_workspace_may_be_named_like_a_pattern(spark, make_job, tmp_path):
    job = make_job(home=tmp_path / "{b,c} 100%20* é?")
    job.check(MENTIONS, mentions(spark, ("a", 0, 1))).append()
    assert job.read(MENTIONS).count() == 1


@pytest.mark.parametrize(
    "change", ["SET TBLPROPERTIES (delta.enableDeletionVectors = true)", "ADD COLUMN note STRING"]
)
def test_a_table_that_its_owner_has_altered_is_still_read_and_written(spark, make_job, change):
    job = make_job()
    name = f"delta.`{job.warehouse.location(MENTIONS)}`"
    job.check(MENTIONS, mentions(spark, ("a", 0, 1), ("b", 0, 1))).append()
    spark.sql(f"ALTER TABLE {name} {change}")
    spark.sql(f"DELETE FROM {name} WHERE review_id = 'a'")

    job.check(MENTIONS, mentions(spark, ("c", 0, 1))).append()

    assert sorted(row.review_id for row in job.read(MENTIONS).collect()) == ["b", "c"]


def test_a_table_that_its_owner_has_partitioned_is_read_whole(spark, make_job):
    job = make_job()
    rows = mentions(spark, ("a", 0, 1), ("b", 0, -1)).toArrow()
    write_deltalake(job.warehouse.location(MENTIONS), rows, partition_by="polarity")
    assert sorted(row.polarity for row in job.read(MENTIONS).collect()) == [-1, 1]


def test_a_failure_ends_the_work_beside_it(spark, make_job):
    slow = spark.range(10**9).selectExpr("bit_xor(xxhash64(id))")
    with pytest.raises(KeyboardInterrupt), make_job().meanwhile(slow.collect) as work:
        raise KeyboardInterrupt
    assert "cancelled" in str(work.exception())
