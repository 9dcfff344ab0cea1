"""The score stage: refreshes the item profiles and a champion's rows of `recommendations`."""

from collections.abc import Iterable, Iterator
from datetime import date
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from whyrec import tables
from whyrec.dates import today
from whyrec.jobs.examples import current_reviews
from whyrec.jobs.extract import require_extracted
from whyrec.jobs.features import INPUTS, input_versions, stored_profiles
from whyrec.jobs.profiles import item_profiles, with_evidence
from whyrec.jobs.promote import object_to_cutoff
from whyrec.jobs.recommend import local_copy
from whyrec.jobs.serving.requests import HISTORY
from whyrec.jobs.serving.served import Served, last_profiling, last_scoring, serve, served_cutoff
from whyrec.jobs.store import Store, materialise, spark_schema
from whyrec.locks import lock
from whyrec.models.devices import worker_device
from whyrec.registry import Registry
from whyrec.settings import Settings
from whyrec.snapshot import code_digest

_MODULES = ("examples", "names", "profiles", "score")
PROFILING_CODE = ["models/generic.py", *(f"jobs/{name}.py" for name in _MODULES)]
CODE = [*PROFILING_CODE, "jobs/serving/*.py", "models/**/*.py"]
ROWS_A_CALL = 40_000


def score(store: Store, name: str, as_of: date) -> dict[str, Any]:
    """Serve the champion with the evidence of `as_of`, which may be newer than its training."""
    with lock(store.settings, "score"):  # all models share the item profiles
        return _score(store, name, as_of)


def rescore(store: Store, name: str) -> dict[str, Any]:
    """Serve the champion at the cutoff that is being served."""
    with lock(store.settings, "score"):
        trained = Registry(store.settings).require_champion(name).snapshot.as_of
        return _score(store, name, max(trained, served_cutoff(store.warehouse) or today()))


def _score(store: Store, name: str, as_of: date) -> dict[str, Any]:
    settings, warehouse = store.settings, store.warehouse
    champion = Registry(settings).require_champion(name)
    outcome = {"model": name, "version": champion.number}
    if objection := object_to_cutoff(as_of, champion, warehouse):
        return {**outcome, "status": f"left as it was. {objection}"}

    versions = input_versions(store)
    basis = {"as_of": str(as_of), "versions": versions, "code": code_digest(*PROFILING_CODE)}
    origin = {"run_id": champion.run_id, "source": champion.source}
    note = basis | outcome | origin | settings.score.model_dump(mode="json")
    note["code"] = code_digest(*CODE)
    if last_scoring(warehouse, name) == note:
        return {**outcome, "status": "up to date"}

    model = local_copy(settings, name, **origin)
    current = _refresh_profiles(store, as_of, basis)
    served = serve(warehouse, model, name, champion.number, settings.score.exclude)
    checked = store.check(tables.RECOMMENDATIONS, recommendations(current, served, settings))
    checked.replace(note, model=name)
    return {**outcome, "status": "scored", **_summary(checked.rows)}


def _refresh_profiles(store: Store, as_of: date, basis: dict[str, Any]) -> DataFrame:
    """Returns the reviews that count at the cutoff."""
    versions = basis["versions"]
    reviews, items, documents, mentions = (store.read(t, versions[t.name]) for t in INPUTS)
    require_extracted(reviews, documents)
    current = materialise(current_reviews(reviews, items, as_of))
    if last_profiling(store.warehouse) != basis:
        if (profiles := stored_profiles(store, as_of, versions)) is None:
            profiles = materialise(item_profiles(current, items, mentions))
        quoted = with_evidence(profiles, current, mentions).withColumn("as_of", F.lit(as_of))
        store.check(tables.ITEM_PROFILES, quoted).replace(basis)
    return current


def recommendations(reviews: DataFrame, served: Served, settings: Settings) -> DataFrame:
    """Each user's list, computed in blocks of users so that users x items is never held."""
    context, k, device = reviews.sparkSession.sparkContext, settings.score.k, settings.spark.device
    shared, size = context.broadcast(served), ROWS_A_CALL // k

    def recommend(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        shared.value.recommender.model.to(worker_device(device))
        for batch in batches:
            for start in range(0, len(batch), size):
                users, reviewed = batch.slice(start, size).columns
                history = pa.Table.from_struct_array(reviewed.flatten()).cast(HISTORY)
                lists = shared.value.recommender.recommend(users.to_pylist(), history, k)
                yield from shared.value.rows(lists).to_batches()

    return (
        reviews.where(F.col("user_id").isNotNull())
        .repartition(context.defaultParallelism, "user_id")
        .groupBy("user_id")
        .agg(F.collect_list(F.struct(*HISTORY.names)))
        .mapInArrow(recommend, spark_schema(tables.RECOMMENDATIONS))
    )


def _summary(rows: DataFrame) -> dict[str, Any]:
    shares = {"share_with_claims": F.size("evidence") > 0, "share_generated": F.col("is_generated")}
    means = (F.avg(flag.cast("int")).alias(name) for name, flag in shares.items())
    return rows.agg(F.count("*").alias("rows"), *means).collect()[0].asDict()
