"""A stage's Spark session, through which it reads tables and writes rows that pass their suite."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from math import inf
from typing import Any
from uuid import uuid4

import pyarrow as pa
from delta import DeltaTable
from py4j.protocol import Py4JJavaError
from pyspark import StorageLevel
from pyspark.sql import DataFrame, DataFrameWriter, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema
from pyspark.sql.types import StructType

from whyrec.expectations.validation import validate
from whyrec.jobs.runtime import session as spark
from whyrec.jobs.runtime.faults import full_disk_explained
from whyrec.settings import Settings
from whyrec.storage.warehouse import Warehouse
from whyrec.tables import Table


class SparkJob:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.warehouse = Warehouse.of(settings)

    @cached_property
    def spark(self) -> SparkSession:
        """Started on first use, so a stage with nothing to do needs no JVM."""
        return spark.start(self.settings.spark, self.warehouse.s3)

    def read(self, table: Table, version: int | None = None, **partition: str) -> DataFrame:
        """A version from an earlier release has nulls for the columns that it lacks."""
        self.warehouse.create(table)
        if not (self.warehouse.is_plain(table, version) and tuple(partition) == table.partition):
            return self._replayed(table, version, partition)
        # delta-rs lists the files in milliseconds, where Spark takes a second to replay the log.
        if not (files := self.warehouse.files(table, version, **partition)):
            return self.empty(table)
        reader = self.spark.read.schema(spark_schema(table)).option("__globPaths__", False)
        return reader.parquet(*files).withColumns({k: F.lit(v) for k, v in partition.items()})

    def _replayed(self, table: Table, version: int | None, partition: dict[str, str]) -> DataFrame:
        options = {} if version is None else {"versionAsOf": str(version)}
        location = self.warehouse.location(table)
        rows = self.spark.read.format("delta").options(**options).load(location)
        lacking = [each for each in spark_schema(table) if each.name not in rows.columns]
        rows = rows.withColumns({each.name: F.lit(None).cast(each.dataType) for each in lacking})
        return rows.where(_condition(partition))

    def empty(self, table: Table) -> DataFrame:
        """The limit lets Spark drop the joins with it from a plan."""
        return self.spark.read.schema(spark_schema(table)).parquet().limit(0)

    def delta(self, table: Table) -> DeltaTable:
        return DeltaTable.forPath(self.spark, self.warehouse.create(table))

    @contextmanager
    def meanwhile[Result](self, work: Callable[[], Result]) -> Iterator[Future[Result]]:
        """Runs `work` beside the block, so that the tasks of one run while the other plans."""
        context, tag = self.spark.sparkContext, str(uuid4())

        def tagged() -> Result:
            context.addJobTag(tag)
            return work()

        with ThreadPoolExecutor(1) as thread:
            future = thread.submit(tagged)
            try:
                yield future
            except BaseException:
                while wait([future], timeout=0.1).not_done:
                    context.cancelJobsWithTag(tag)
                raise

    def check(self, table: Table, rows: DataFrame, held: bool = False) -> Checked:
        """Run the suite. A stage that writes several tables checks them all before any write.

        The rows are materialised, so that what is written is what was checked, unless they are
        already `held` by being a plain selection from materialised ones.
        """
        casts = (f"CAST({f.name} AS {f.dataType.simpleString()})" for f in spark_schema(table))
        rows = rows.selectExpr(*casts)
        rows = rows if held else materialise(rows)
        is_small = _bytes_held(rows) < self.settings.spark.small_mb << 20
        copy = rows.toArrow() if is_small and self.warehouse.is_plain(table) else None
        validate(table, rows if copy is None else copy)
        return Checked(self, table, rows, copy)


@dataclass(frozen=True)
class Checked:
    """Rows that passed their table's suite. Each write is one commit."""

    job: SparkJob
    table: Table
    rows: DataFrame
    copy: pa.Table | None
    """The driver's, if they are few."""

    def __len__(self) -> int:
        return self.rows.count() if self.copy is None else len(self.copy)

    def append(self) -> None:
        with full_disk_explained():
            if self.copy is None:
                self._save(self.rows.write.mode("append"))
            else:
                self.job.warehouse.append(self.table, self.copy)

    def replace(self, **partition: str) -> None:
        """Replace the table, or one partition."""
        with full_disk_explained():
            if self.copy is None:
                scope = {"replaceWhere": _condition(partition)} if partition else {}
                self._save(self.rows.write.mode("overwrite").options(**scope))
            else:
                self.job.warehouse.overwrite(self.table, self.copy, **partition)

    def _save(self, writer: DataFrameWriter) -> None:
        with self.job.warehouse.up_to_date(self.table):
            writer.format("delta").save(self.job.warehouse.location(self.table))


def spark_schema(table: Table) -> StructType:
    """The table's columns, all nullable: it is for the suite to name a missing value."""
    return from_arrow_schema(table.schema).toNullable()


def materialise(rows: DataFrame) -> DataFrame:
    """Compute `rows` now and once. Spark frees the copy when the frame goes out of use."""
    return rows.localCheckpoint(storageLevel=StorageLevel.MEMORY_AND_DISK_DESER)


def _bytes_held(rows: DataFrame) -> float:
    """The size of what `rows` select from. Spark's plans know it of all but materialised rows."""
    context = rows.sparkSession.sparkContext._jsc.sc()
    try:
        context.listenerBus().waitUntilEmpty()
    except Py4JJavaError:  # it gives up on a busy machine, where the sizes may be stale
        return inf
    stored = {each.id(): each for each in context.getRDDStorageInfo()}

    def size(leaf: Any) -> float:
        if leaf.nodeName() == "LogicalRDD" and (held := stored.get(leaf.rdd().id())):
            return inf if held.diskSize() else float(held.memSize())  # the disk's are compressed
        return float(str(leaf.stats().sizeInBytes()))

    leaves = rows._jdf.queryExecution().optimizedPlan().collectLeaves()
    return sum(size(leaves.apply(at)) for at in range(leaves.size()))


def _condition(partition: dict[str, str]) -> str:
    return " AND ".join(f"{name} = {_literal(each)}" for name, each in partition.items()) or "true"


def _literal(text: str) -> str:
    return "'{}'".format(text.replace("\\", "\\\\").replace("'", "\\'"))
