"""The features stage: a snapshot's examples, feature weights, vocabulary and item profiles."""

from collections import Counter
from dataclasses import replace
from datetime import date, datetime

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from whyrec import tables
from whyrec.errors import WhyrecError
from whyrec.jobs.features.examples import review_features, split, with_features
from whyrec.jobs.features.pmi import feature_weights
from whyrec.jobs.features.token_ids import numbered, token_ids
from whyrec.jobs.features.vocabulary import vocabulary
from whyrec.jobs.profiles.build import item_profiles
from whyrec.jobs.profiles.phrases import phrase_counts, placed
from whyrec.jobs.profiles.proper_names import name_features
from whyrec.jobs.runtime.faults import full_disk_explained
from whyrec.jobs.runtime.spark_job import Checked, SparkJob, materialise
from whyrec.jobs.shared import fingerprints
from whyrec.jobs.shared.inputs import (
    INPUTS,
    current_reviews,
    input_versions,
    read_inputs,
    unreviewed_items,
)
from whyrec.models.data.splits import start_of_future
from whyrec.settings import Settings
from whyrec.storage.locks import lock
from whyrec.storage.snapshot import Snapshot, digest, snapshot_name
from whyrec.storage.warehouse import Warehouse
from whyrec.tables import Table

SPELT_FROM = 100_000
"""Up to so many reviews show how the vocabulary is usually spelt."""


@full_disk_explained()
def features(job: SparkJob, as_of: date, arrived_by: datetime | None = None) -> Snapshot:
    """Write the snapshot for `as_of`, unless the same code has made it from the same inputs.

    With `arrived_by` it is a snapshot apart, of only the reviews that had been ingested by then.
    """
    job.warehouse.require_reviews()
    name = snapshot_name(job.settings, as_of, *filter(None, [arrived_by]))
    with lock(job.settings, "features"):
        versions, held = input_versions(job), Snapshot.find(job.warehouse, name)
        if not (held and _is_current(job.warehouse, held)):
            _make(job, Snapshot(name, as_of, versions, fingerprints.features(), ""), arrived_by)
        snapshot = Snapshot.pinned(job.warehouse, name)
        assert snapshot, "only those who hold the lock withdraw one"
        return snapshot


def _is_current(warehouse: Warehouse, snapshot: Snapshot) -> bool:
    """Whether this code made it from the rows that the inputs hold now."""
    return snapshot.code == fingerprints.features() and all(
        warehouse.is_unchanged(table, snapshot.versions[table.name]) for table in INPUTS
    )


def _make(job: SparkJob, snapshot: Snapshot, arrived_by: datetime | None) -> None:
    reviews, items, documents, mentions = read_inputs(job, snapshot.versions)
    if arrived_by:
        reviews = reviews.where(F.col("ingested_at") <= arrived_by)
    current = materialise(current_reviews(reviews, items, snapshot.as_of))
    unreviewed = unreviewed_items(job, current)
    content = digest(_content(current, items, unreviewed), job.settings.features, snapshot.code)
    labels = {"snapshot": F.lit(snapshot.name), "as_of": F.lit(snapshot.as_of)}
    reviews = _with_splits(current, job.settings)
    inputs = current, items, documents, mentions, unreviewed, job.settings.features.groups
    with job.meanwhile(lambda: materialise(item_profiles(*inputs).withColumns(labels))) as profiles:
        built = _build(job, labels, reviews, items, documents, mentions)
    built.append(job.check(tables.SNAPSHOT_PROFILES, profiles.result(), held=True))
    with replace(snapshot, content=content).writing(job.warehouse):
        for checked in built:
            checked.replace(snapshot=snapshot.name)


def split_sizes(warehouse: Warehouse, snapshot: Snapshot) -> dict[str, int]:
    splits = warehouse.read(tables.EXAMPLES, ["split"], snapshot=[snapshot.name])["split"]
    return dict(Counter(splits.to_pylist()).most_common())


def _content(reviews: DataFrame, items: DataFrame, unreviewed: DataFrame) -> tuple[object, ...]:
    """The same for two cutoffs with no review between them, in whatever order the files came."""
    offered = reviews.select("item_id").union(unreviewed)
    described = items.join(offered, "item_id", "semi").select(F.xxhash64(F.to_json(F.struct("*"))))
    hashes = reviews.select(F.xxhash64("review_id", "content_hash").alias("row")).union(described)
    return fingerprints.extraction(), *hashes.agg(F.bit_xor("row")).collect()[0]


def _build(
    job: SparkJob,
    labels: dict[str, Column],
    reviews: DataFrame,
    items: DataFrame,
    documents: DataFrame,
    mentions: DataFrame,
) -> list[Checked]:

    def check(table: Table, rows: DataFrame, held: bool = False) -> Checked:
        return job.check(table, rows.withColumns(labels), held)

    settings = job.settings.features
    # All that is mined comes from these rows, of which none is held out.
    is_evidence = _is_evidence(reviews)
    places = placed(reviews.where(is_evidence))
    names = materialise(name_features(phrase_counts(places, items, mentions)))
    reviews = materialise(with_features(reviews, review_features(mentions, names)))
    evidence = reviews.where(is_evidence)
    seen, opinions = (rows.join(places, "review_id", "semi") for rows in (documents, mentions))
    mined = vocabulary(seen, opinions, settings.vocabulary)
    tokens = check(tables.VOCABULARY, numbered(mined, _sample(opinions, places)))

    encoded = token_ids(documents.join(placed(reviews), "review_id", "semi"), tokens.rows)
    reference = F.when(~_is_train(), F.col("reference"))
    rows = materialise(reviews.join(encoded, "review_id").withColumn("reference", reference))
    return [
        check(tables.EXAMPLES, rows.where(F.col("split").isNotNull()), held=True),
        check(tables.ANONYMOUS_REVIEWS, rows.where(F.col("split").isNull()), held=True),
        check(tables.FEATURE_WEIGHTS, feature_weights(evidence, names, settings)),
        tokens,
    ]


def _sample(rows: DataFrame, reviews: DataFrame) -> DataFrame:
    return rows.where(F.pmod(F.xxhash64("review_id"), reviews.count() // SPELT_FROM + 1) == 0)


def _with_splits(reviews: DataFrame, settings: Settings) -> DataFrame:
    """The examples, and the anonymous reviews with a null split."""
    is_anonymous = F.col("user_id").isNull()
    examples = materialise(split(reviews.where(~is_anonymous), settings.features))
    if examples.where(_is_train()).isEmpty():
        raise WhyrecError(
            f"Dataset {settings.dataset} has no training example before this cutoff: it needs "
            f"reviews with a user id, at least {settings.features.k_core} a user and an item."
        )
    return examples.unionByName(reviews.where(is_anonymous), allowMissingColumns=True)


def _is_evidence(reviews: DataFrame) -> Column:
    """Training examples, and the anonymous reviews that cannot tell of the held-out future."""
    moments = reviews.where(F.col("split").isNotNull()).select("split", "reviewed_at").toArrow()
    start = start_of_future(moments, after="train")
    is_earlier = F.coalesce(F.col("reviewed_at") < F.lit(start).cast("timestamp"), F.lit(True))
    return F.coalesce(_is_train(), is_earlier)


def _is_train() -> Column:
    return F.col("split") == "train"
