"""The score stage: refreshes the item profiles and a champion's rows of `recommendations`."""

from collections.abc import Iterable, Iterator
from datetime import date
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from whyrec import tables
from whyrec.jobs.examples import current_reviews
from whyrec.jobs.extract import require_extracted
from whyrec.jobs.profiles import item_profiles
from whyrec.jobs.promote import object_to_cutoff
from whyrec.jobs.recommend import open_recommender
from whyrec.jobs.serving.recommender import Recommender
from whyrec.jobs.store import Store, materialise, spark_schema
from whyrec.locks import lock
from whyrec.registry import Registry
from whyrec.snapshot import code_digest

INPUTS = (tables.REVIEWS, tables.ITEMS, tables.DOCUMENTS, tables.MENTIONS)
USERS_PER_BLOCK = 1000


def score(store: Store, name: str, as_of: date) -> dict[str, Any]:
    """Serve the champion with the evidence of `as_of`, which may be newer than its training."""
    with lock(store.settings, "score"):  # all models share the item profiles
        return _score(store, name, as_of)


def _score(store: Store, name: str, as_of: date) -> dict[str, Any]:
    registry, warehouse, k = Registry(store.settings), store.warehouse, store.settings.score.k
    champion = registry.require_champion(name)
    _, profiled = next(warehouse.notes(tables.ITEM_PROFILES), (0, {"as_of": str(date.min)}))
    served = max(champion.snapshot.as_of, date.fromisoformat(profiled["as_of"]))
    outcome = {"model": name, "version": champion.number}
    if objection := object_to_cutoff(as_of, served):
        return {**outcome, "status": f"left as it was. {objection}"}

    versions = {table.name: warehouse.version(table) for table in INPUTS}
    code = code_digest("jobs/examples.py", "jobs/names.py", "jobs/score.py", "jobs/serving/*.py")
    source = {"as_of": str(as_of), "versions": versions, "code": code}
    note = {**source, **outcome, "run_id": champion.run_id, "k": k}
    scored = (held for _, held in warehouse.notes(tables.RECOMMENDATIONS) if held["model"] == name)
    if next(scored, None) == note:
        return {**outcome, "status": "up to date"}

    reviews, items, documents, mentions = (store.read(t, versions[t.name]) for t in INPUTS)
    require_extracted(reviews, documents)
    current = materialise(current_reviews(reviews, items, as_of))
    if profiled != source:
        profiles = item_profiles(current, items, mentions).withColumn("as_of", F.lit(as_of))
        store.check(tables.ITEM_PROFILES, profiles).replace(source)
    rows = recommendations(current, open_recommender(registry, champion, warehouse, {}), k)
    checked = store.check(tables.RECOMMENDATIONS, rows)
    checked.replace(note, model=name)
    return {**outcome, "status": "scored", **_summary(checked.rows)}


def recommendations(reviews: DataFrame, recommender: Recommender, k: int) -> DataFrame:
    """Each user's list, computed in blocks of users so that users x items is never held."""
    context = reviews.sparkSession.sparkContext
    shared = context.broadcast(recommender)

    def recommend(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            for start in range(0, len(batch), USERS_PER_BLOCK):
                users = batch.slice(start, USERS_PER_BLOCK).to_pydict()
                reviewed = dict(zip(users["user_id"], users["reviewed"], strict=True))
                yield from shared.value.recommend(reviewed, k).to_batches()

    return (
        reviews.where(F.col("user_id").isNotNull())
        .repartition(context.defaultParallelism, "user_id")
        .groupBy("user_id")
        .agg(F.collect_set("item_id").alias("reviewed"))
        .mapInArrow(recommend, spark_schema(tables.RECOMMENDATIONS))
    )


def _summary(rows: DataFrame) -> dict[str, Any]:
    shares = {"share_with_claims": F.size("evidence") > 0, "share_generated": F.col("is_generated")}
    means = (F.avg(flag.cast("int")).alias(name) for name, flag in shares.items())
    return rows.agg(F.count("*").alias("rows"), *means).collect()[0].asDict()
