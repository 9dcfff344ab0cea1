"""Refreshes the tables about items, which all models share."""

from collections.abc import Iterable, Iterator
from datetime import date

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from whyrec import tables
from whyrec.jobs.profiles.build import item_profiles
from whyrec.jobs.runtime.spark_job import Checked, SparkJob, materialise, spark_schema
from whyrec.jobs.serving.served import Shelf
from whyrec.jobs.shared import fingerprints
from whyrec.jobs.shared.inputs import current_reviews, read_inputs, unreviewed_items
from whyrec.storage.snapshot import Snapshot, snapshot_name
from whyrec.storage.state import State

ITEMS_A_CALL = 2000


class ScoringInputs:
    """The tables at these versions, as the cutoff sees them."""

    def __init__(self, job: SparkJob, as_of: date, versions: dict[str, int]) -> None:
        self.job, self.as_of, self.versions = job, as_of, versions
        reviews, self.items, self.documents, self.mentions = read_inputs(job, versions)
        self.reviews = current_reviews(reviews, self.items, as_of)

    def refresh_profiles(self) -> None:
        settings, state = self.job.settings, State(self.job.warehouse)
        basis = {"as_of": str(self.as_of), "versions": self.versions}
        basis |= {"code": fingerprints.profiling(), "groups": repr(settings.features.groups)}
        if not state.is_made_from(tables.ITEM_PROFILES, basis):
            profiles = self._profiles()
            changes = profiles.rows.select("item_id", "as_of", F.inline("changes"))
            checked = [self.job.check(tables.ITEM_CHANGES, changes, held=True), profiles]
            with state.making(tables.ITEM_PROFILES, basis):
                for each in checked:
                    each.replace()
        basis = basis | settings.score.model_dump(mode="json")
        if not state.is_made_from(tables.SIMILAR_ITEMS, basis):
            similar = self.job.check(tables.SIMILAR_ITEMS, self._similar_items())
            with state.making(tables.SIMILAR_ITEMS, basis):
                similar.replace()

    def _profiles(self) -> Checked:
        if (counted := self._from_snapshot()) is not None:
            return self.job.check(tables.ITEM_PROFILES, counted)
        self.reviews = materialise(self.reviews)
        inputs = self.reviews, self.items, self.documents, self.mentions
        unreviewed = unreviewed_items(self.job, self.reviews)
        profiles = item_profiles(*inputs, unreviewed, self.job.settings.features.groups)
        return self.job.check(tables.ITEM_PROFILES, profiles.withColumn("as_of", F.lit(self.as_of)))

    def _from_snapshot(self) -> DataFrame | None:
        """What `features` counted, if it had the same inputs, settings and code."""
        warehouse, name = self.job.warehouse, snapshot_name(self.job.settings, self.as_of)
        with warehouse.locks("snapshots"):
            snapshot = Snapshot.find(warehouse, name)
            version = warehouse.version(tables.SNAPSHOT_PROFILES)
        basis = self.versions, fingerprints.features()
        if not snapshot or (snapshot.versions, snapshot.code) != basis:
            return None
        return self.job.read(tables.SNAPSHOT_PROFILES, version, snapshot=name)

    def _similar_items(self) -> DataFrame:
        spark, score = self.job.spark, self.job.settings.score
        shelf, k = Shelf.latest(self.job.warehouse, score.rules, in_bulk=True), score.k
        shared = spark.sparkContext.broadcast(shelf)

        def similar(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            for batch in batches:
                for start in range(0, len(batch), ITEMS_A_CALL):
                    places = batch["id"][start : start + ITEMS_A_CALL].to_pylist()
                    yield from shared.value.similar_items(places, k).to_batches()

        places = spark.range(len(shelf.catalogue.items))
        return places.mapInArrow(similar, spark_schema(tables.SIMILAR_ITEMS))
