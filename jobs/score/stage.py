"""The score stage: refreshes the item profiles and a champion's rows of `recommendations`."""

from collections.abc import Iterable, Iterator
from datetime import date
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from whyrec import tables
from whyrec.dates import today
from whyrec.errors import WhyrecError
from whyrec.jobs.runtime.spark_job import SparkJob, spark_schema
from whyrec.jobs.score.outcomes import newest_review, record_outcome
from whyrec.jobs.score.profiles import ScoringInputs
from whyrec.jobs.serving.lists import Served
from whyrec.jobs.serving.local_copy import local_copy
from whyrec.jobs.serving.requests import OPINED
from whyrec.jobs.serving.served import Shelf, object_to_cutoff, served_cutoff
from whyrec.jobs.shared import fingerprints
from whyrec.jobs.shared.batches import whole_groups
from whyrec.jobs.shared.inputs import in_groups, input_versions
from whyrec.models.devices import worker_device
from whyrec.models.zoo import model_type
from whyrec.settings import Settings
from whyrec.storage.locks import lock
from whyrec.storage.registry import Registry
from whyrec.storage.state import State

ROWS_A_CALL = 40_000


def score(job: SparkJob, name: str, as_of: date) -> dict[str, Any]:
    """Serve the champion with the evidence of `as_of`, which may be newer than its training."""
    with lock(job.settings, "score"):  # all models share the item profiles
        return _score(job, name, as_of)


def rescore(job: SparkJob, name: str) -> dict[str, Any]:
    """Serve the champion at the cutoff that is being served."""
    with lock(job.settings, "score"):
        trained = Registry(job.settings).require_champion(name).snapshot.as_of
        return _score(job, name, max(trained, served_cutoff(job.warehouse) or today()))


def _score(job: SparkJob, name: str, as_of: date) -> dict[str, Any]:
    settings, warehouse = job.settings, job.warehouse
    champion = Registry(settings).require_champion(name)
    if champion.is_erased:
        raise WhyrecError(f"Version {champion.number} of {name} was trained on an erased user.")
    outcome: dict[str, Any] = {"model": name, "version": champion.number}
    if objection := object_to_cutoff(as_of, champion, warehouse):
        return {**outcome, "status": f"left as it was. {objection}"}

    versions, state = input_versions(job), State(warehouse)
    origin = {"run_id": champion.run_id, "source": champion.source}
    basis = outcome | origin | settings.score.model_dump(mode="json")
    basis |= {"as_of": str(as_of), "versions": versions}
    basis["groups"] = repr(settings.features.groups)
    basis["code"] = fingerprints.scoring(model_type(name))
    basis["newest_review"] = newest_review(warehouse, as_of, versions[tables.REVIEWS.name])
    if state.is_made_from(tables.RECOMMENDATIONS, basis, name):
        return {**outcome, "status": "up to date"}

    model = local_copy(settings, name, **origin)
    inputs = ScoringInputs(job, as_of, versions)
    record_outcome(settings, name, as_of)
    inputs.refresh_profiles()
    shelf = Shelf.latest(warehouse, settings.score.rules, in_bulk=True)
    served = Served.of(shelf, model, name, champion.number)
    reviews = inputs.reviews.join(opinions_by_review(inputs.mentions), "review_id", "left")
    checked = job.check(tables.RECOMMENDATIONS, recommendations(reviews, served, settings))
    with state.making(tables.RECOMMENDATIONS, basis, name):
        checked.replace(model=name)
    return {**outcome, "status": "scored", **_summary(checked.rows)}


def recommendations(reviews: DataFrame, served: Served, settings: Settings) -> DataFrame:
    """Each user's list, computed in blocks of users so that users x items is never held."""
    context, k, device = reviews.sparkSession.sparkContext, settings.score.k, settings.spark.device
    shared, size = context.broadcast(served), ROWS_A_CALL // k

    def recommend(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        shared.value.recommender.model.to(worker_device(device))
        for history in whole_groups(batches, size):
            users = pc.unique(history["user_id"]).to_pylist()
            lists = shared.value.recommender.recommend(users, history.cast(OPINED), k)
            yield from shared.value.rows(lists).to_batches()

    signed = reviews.where(F.col("user_id").isNotNull()).select(*OPINED.names)
    return in_groups(signed).mapInArrow(recommend, spark_schema(tables.RECOMMENDATIONS))


def opinions_by_review(mentions: DataFrame) -> DataFrame:
    def features(side: int) -> Column:
        return F.collect_set(F.when(F.col("polarity") == side, F.col("feature")))

    return mentions.groupBy("review_id").agg(
        features(1).alias("praised"), features(-1).alias("faulted")
    )


def _summary(rows: DataFrame) -> dict[str, Any]:
    shares = {"share_with_claims": F.size("evidence") > 0, "share_generated": F.col("is_generated")}
    shares["share_with_links"] = F.col("linked_item_id").isNotNull()
    means = (F.avg(flag.cast("int")).alias(name) for name, flag in shares.items())
    return rows.agg(F.count("*").alias("rows"), *means).collect()[0].asDict()
