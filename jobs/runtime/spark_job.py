"""A stage's Spark session, through which it reads tables and writes rows that pass their suite."""

from dataclasses import dataclass
from functools import cached_property

from delta import DeltaTable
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

    def read(self, table: Table, version: int | None = None) -> DataFrame:
        """A version from an earlier release has nulls for the columns that it lacks."""
        options = {} if version is None else {"versionAsOf": str(version)}
        rows = self.spark.read.format("delta").options(**options).load(self.warehouse.create(table))
        lacking = [each for each in spark_schema(table) if each.name not in rows.columns]
        return rows.withColumns({each.name: F.lit(None).cast(each.dataType) for each in lacking})

    def delta(self, table: Table) -> DeltaTable:
        return DeltaTable.forPath(self.spark, self.warehouse.create(table))

    def check(self, table: Table, rows: DataFrame, held: bool = False) -> Checked:
        """Run the suite. A stage that writes several tables checks them all before any write.

        The rows are materialised, so that what is written is what was checked, unless they are
        already `held` by being a plain selection from materialised ones.
        """
        fields = spark_schema(table).fields
        rows = rows.select(*(F.col(f.name).cast(f.dataType) for f in fields))
        rows = rows if held else materialise(rows)
        validate(table, rows)
        return Checked(self, table, rows)


@dataclass(frozen=True)
class Checked:
    """Rows that passed their table's suite. Each write is one commit."""

    job: SparkJob
    table: Table
    rows: DataFrame

    def append(self) -> None:
        self._save(self.rows.write.mode("append"))

    def replace(self, **partition: str) -> None:
        """Replace the table, or one partition."""
        writer = self.rows.write.mode("overwrite")
        if partition:
            ((column, value),) = partition.items()
            writer = writer.option("replaceWhere", f"{column} = {_literal(value)}")
        self._save(writer)

    def _save(self, writer: DataFrameWriter) -> None:
        with full_disk_explained(), self.job.warehouse.writing(self.table):
            location = self.job.warehouse.create(self.table)
            self.job.warehouse.migrate(self.table)
            writer.format("delta").save(location)


def spark_schema(table: Table) -> StructType:
    """The table's columns, all nullable: it is for the suite to name a missing value."""
    return from_arrow_schema(table.schema).toNullable()


def materialise(rows: DataFrame) -> DataFrame:
    """Compute `rows` now and once. Spark frees the copy when the frame goes out of use."""
    return rows.localCheckpoint(storageLevel=StorageLevel.MEMORY_AND_DISK)


def _literal(text: str) -> str:
    return "'{}'".format(text.replace("\\", "\\\\").replace("'", "\\'"))
