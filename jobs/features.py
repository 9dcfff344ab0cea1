"""The features stage: a snapshot's examples, feature weights, vocabulary and item profiles."""

from collections import Counter
from datetime import date

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from whyrec import tables
from whyrec.errors import WhyrecError
from whyrec.jobs.examples import current_reviews, review_features, split, with_features
from whyrec.jobs.extract import require_extracted
from whyrec.jobs.faults import full_disk_explained
from whyrec.jobs.names import name_features
from whyrec.jobs.profiles import item_profiles
from whyrec.jobs.store import Checked, Store, materialise
from whyrec.jobs.text.mentions import extractor_version
from whyrec.jobs.token_ids import numbered, token_ids
from whyrec.jobs.vocabulary import vocabulary
from whyrec.jobs.weights import feature_weights
from whyrec.locks import lock
from whyrec.settings import Settings
from whyrec.snapshot import Snapshot, code_digest, digest, snapshot_name
from whyrec.tables import Table
from whyrec.warehouse import Warehouse

INPUTS = (tables.REVIEWS, tables.ITEMS, tables.DOCUMENTS, tables.MENTIONS)
BROADCAST_IDS = 2_000_000
_MODULES = ("examples", "features", "names", "profiles", "token_ids", "vocabulary", "weights")
CODE = ["models/generic.py", *(f"jobs/{name}.py" for name in _MODULES)]


@full_disk_explained()
def features(store: Store, as_of: date) -> Snapshot:
    """Write the snapshot for `as_of`, unless the same code has made it from the same inputs."""
    store.warehouse.require_reviews()
    name, code = snapshot_name(store.settings, as_of), code_digest(*CODE)
    with lock(store.settings, "features"):
        versions = input_versions(store)
        held = Snapshot.find(store.warehouse, name)
        if held and held.code == code and _has_same_inputs(store.warehouse, held):
            return held
        reviews, items, documents, mentions = (store.read(t, versions[t.name]) for t in INPUTS)
        require_extracted(reviews, documents)
        current = materialise(current_reviews(reviews, items, as_of))
        content = digest(_content(current, items), store.settings.features, code)
        labels = {"snapshot": F.lit(name), "as_of": F.lit(as_of)}
        built = _build(store, labels, current, items, documents, mentions)
        _write(Snapshot(name, as_of, versions, code, content), *built)
        return Snapshot.require(store.settings, as_of)


def input_versions(store: Store) -> dict[str, int]:
    """Taken between two extractions, so that the tables agree with each other."""
    with lock(store.settings, "extract"):
        return {table.name: store.warehouse.version(table) for table in INPUTS}


def stored_profiles(store: Store, as_of: date, versions: dict[str, int]) -> DataFrame | None:
    """The item profiles of these inputs at this cutoff, if its snapshot has counted them."""
    held = Snapshot.find(store.warehouse, snapshot_name(store.settings, as_of))
    if not held or held.code != code_digest(*CODE) or versions.items() - held.versions.items():
        return None
    profiles = store.read(tables.SNAPSHOT_PROFILES, held.versions[tables.SNAPSHOT_PROFILES.name])
    return profiles.where(F.col("snapshot") == held.name)


def _has_same_inputs(warehouse: Warehouse, snapshot: Snapshot) -> bool:
    """Compaction makes a version with the same rows."""
    return all(
        commit["operation"] == "OPTIMIZE"
        for table in INPUTS
        if (later := warehouse.version(table) - snapshot.versions[table.name])
        for commit in warehouse.open(table).history(later)
    )


def split_sizes(warehouse: Warehouse, snapshot: Snapshot) -> dict[str, int]:
    splits = warehouse.read(tables.EXAMPLES, ["split"], snapshot=[snapshot.name])["split"]
    return dict(Counter(splits.to_pylist()).most_common())


def _content(reviews: DataFrame, items: DataFrame) -> tuple[object, ...]:
    """The same for two cutoffs with no review between them, in whatever order the files came."""
    described = items.join(reviews, "item_id", "semi").select(F.xxhash64(F.to_json(F.struct("*"))))
    hashes = reviews.select(F.xxhash64("review_id", "content_hash").alias("row")).union(described)
    return extractor_version(), *hashes.agg(F.bit_xor("row")).collect()[0]


def _build(
    store: Store,
    labels: dict[str, Column],
    current: DataFrame,
    items: DataFrame,
    documents: DataFrame,
    mentions: DataFrame,
) -> list[Checked]:
    """The snapshot's tables, `examples` first."""

    def check(table: Table, rows: DataFrame) -> Checked:
        return store.check(table, rows.withColumns(labels))

    settings = store.settings.features
    reviews = _with_splits(current, store.settings)
    # All that is mined comes from these rows, of which none is held out.
    is_evidence = _is_train() | F.col("split").isNull()
    names = materialise(name_features(reviews.where(is_evidence), items, mentions))
    reviews = materialise(with_features(reviews, review_features(mentions, names)))
    evidence = reviews.where(is_evidence)
    seen, opinions = _of(evidence, documents, mentions)
    mined = vocabulary(seen, opinions, settings.vocabulary)
    tokens = check(tables.VOCABULARY, numbered(mined, opinions))

    encoded = materialise(token_ids(_of(reviews, documents)[0], tokens.rows))
    reference = F.when(~_is_train(), F.col("reference"))
    rows = reviews.join(encoded, "review_id").withColumn("reference", reference)
    return [
        check(tables.EXAMPLES, rows.where(F.col("split").isNotNull())),
        check(tables.ANONYMOUS_REVIEWS, rows.where(F.col("split").isNull())),
        check(tables.FEATURE_WEIGHTS, feature_weights(evidence, names, settings)),
        check(tables.SNAPSHOT_PROFILES, item_profiles(current, items, mentions)),
        tokens,
    ]


def _of(reviews: DataFrame, *frames: DataFrame) -> list[DataFrame]:
    """Text is costly to shuffle, so the ids go to it while they fit in each task's memory."""
    ids = reviews.select("review_id")
    ids = F.broadcast(ids) if ids.count() <= BROADCAST_IDS else ids
    return [rows.join(ids, "review_id", "semi") for rows in frames]


def _with_splits(reviews: DataFrame, settings: Settings) -> DataFrame:
    """The examples, and the anonymous reviews with a null split."""
    is_anonymous = F.col("user_id").isNull()
    examples = materialise(split(reviews.where(~is_anonymous), settings.features))
    if examples.where(_is_train()).isEmpty():
        raise WhyrecError(
            f"Dataset {settings.dataset} has no training example before this cutoff: it needs "
            f"reviews with a user id, at least {settings.features.k_core} a user and an item."
        )
    anonymous = reviews.where(is_anonymous)
    if settings.features.split == "time":  # later ones would tell of the future
        ((start,),) = examples.where(~_is_train()).agg(F.min("reviewed_at")).collect()
        anonymous = anonymous.where(F.coalesce(F.col("reviewed_at") < start, F.lit(True)))
    return examples.unionByName(anonymous, allowMissingColumns=True)


def _is_train() -> Column:
    return F.col("split") == "train"


def _write(snapshot: Snapshot, examples: Checked, *others: Checked) -> None:
    """Delta has no transaction across tables, so the last commit names the others' versions."""
    versions = dict(snapshot.versions)
    for checked in others:
        checked.replace(snapshot=snapshot.name)
        versions[checked.table.name] = checked.store.warehouse.version(checked.table)
    note = {**vars(snapshot), "as_of": str(snapshot.as_of), "versions": versions}
    examples.replace(note, snapshot=snapshot.name)
