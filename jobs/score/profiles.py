"""Refreshes `item_profiles`, which all models' explanations share."""

from datetime import date

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from whyrec import tables
from whyrec.jobs.runtime.spark_job import SparkJob, materialise
from whyrec.jobs.shared import fingerprints
from whyrec.jobs.shared.inputs import current_reviews, read_inputs, unreviewed_items
from whyrec.jobs.shared.profiles import item_profiles, with_evidence
from whyrec.storage.snapshot import Snapshot, snapshot_name
from whyrec.storage.state import State
from whyrec.tables import SNAPSHOT_PROFILES


class ScoringInputs:
    """The tables at these versions, as the cutoff sees them."""

    def __init__(self, job: SparkJob, as_of: date, versions: dict[str, int]) -> None:
        self.job, self.as_of, self.versions = job, as_of, versions
        reviews, self.items, _, self.mentions = read_inputs(job, versions)
        self.reviews = materialise(current_reviews(reviews, self.items, as_of))

    def refresh_profiles(self) -> None:
        state, code = State(self.job.warehouse), fingerprints.profiling()
        basis = {"as_of": str(self.as_of), "versions": self.versions, "code": code}
        if not state.is_made_from(tables.ITEM_PROFILES, basis):
            quoted = with_evidence(self._profiles(), self.reviews, self.mentions)
            dated = quoted.withColumn("as_of", F.lit(self.as_of))
            checked = self.job.check(tables.ITEM_PROFILES, dated)
            with state.making(tables.ITEM_PROFILES, basis):
                checked.replace()

    def _profiles(self) -> DataFrame:
        """From the cutoff's snapshot, if that has counted them from the same inputs."""
        warehouse, name = self.job.warehouse, snapshot_name(self.job.settings, self.as_of)
        with warehouse.locks("snapshots"):
            held, version = Snapshot.find(warehouse, name), warehouse.version(SNAPSHOT_PROFILES)
        if held and held.code == fingerprints.features() and held.versions == self.versions:
            return self.job.read(SNAPSHOT_PROFILES, version).where(F.col("snapshot") == name)
        unreviewed = unreviewed_items(self.job, self.reviews)
        return materialise(item_profiles(self.reviews, self.items, self.mentions, unreviewed))
