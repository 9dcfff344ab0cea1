"""Refreshes `item_profiles`, which all models' explanations share."""

from datetime import date

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from whyrec import tables
from whyrec.jobs.runtime.spark_job import SparkJob, materialise
from whyrec.jobs.serving.served import last_profiling
from whyrec.jobs.shared import fingerprints
from whyrec.jobs.shared.inputs import current_reviews, read_inputs
from whyrec.jobs.shared.profiles import item_profiles, with_evidence
from whyrec.storage.snapshot import Snapshot, snapshot_name


class ScoringInputs:
    """The tables at these versions, as the cutoff sees them."""

    def __init__(self, job: SparkJob, as_of: date, versions: dict[str, int]) -> None:
        self.job, self.as_of, self.versions = job, as_of, versions
        reviews, self.items, _, self.mentions = read_inputs(job, versions)
        self.reviews = materialise(current_reviews(reviews, self.items, as_of))

    def refresh_profiles(self) -> None:
        job, code = self.job, fingerprints.profiling()
        basis = {"as_of": str(self.as_of), "versions": self.versions, "code": code}
        if last_profiling(job.warehouse) != basis:
            quoted = with_evidence(self._profiles(), self.reviews, self.mentions)
            dated = quoted.withColumn("as_of", F.lit(self.as_of))
            job.check(tables.ITEM_PROFILES, dated).replace(basis)

    def _profiles(self) -> DataFrame:
        """From the cutoff's snapshot, if that has counted them from the same inputs."""
        held = Snapshot.find(self.job.warehouse, snapshot_name(self.job.settings, self.as_of))
        is_current = held and held.code == fingerprints.features()
        if held and is_current and self.versions.items() <= held.versions.items():
            version = held.versions[tables.SNAPSHOT_PROFILES.name]
            stored = self.job.read(tables.SNAPSHOT_PROFILES, version)
            return stored.where(F.col("snapshot") == held.name)
        return materialise(item_profiles(self.reviews, self.items, self.mentions))
