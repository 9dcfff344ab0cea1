"""The features stage: a snapshot's examples, feature weights and vocabulary."""

from collections import Counter
from datetime import date

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from whyrec import tables
from whyrec.errors import WhyrecError
from whyrec.jobs.examples import current_reviews, split, with_features
from whyrec.jobs.extract import require_extracted
from whyrec.jobs.names import name_features
from whyrec.jobs.store import Checked, Store, materialise
from whyrec.jobs.token_ids import numbered, token_ids
from whyrec.jobs.vocabulary import vocabulary
from whyrec.jobs.weights import feature_weights
from whyrec.settings import Settings
from whyrec.snapshot import Snapshot, code_digest, snapshot_name
from whyrec.tables import Table
from whyrec.warehouse import Warehouse

INPUTS = (tables.REVIEWS, tables.ITEMS, tables.DOCUMENTS, tables.MENTIONS)
CODE = [
    f"jobs/{name}.py"
    for name in ("examples", "features", "names", "token_ids", "vocabulary", "weights")
]


def features(store: Store, as_of: date) -> Snapshot:
    """Write the snapshot for `as_of`, unless the same code has made it from the same inputs."""
    store.warehouse.require_reviews()
    versions = {table.name: store.warehouse.version(table) for table in INPUTS}
    wanted = Snapshot(snapshot_name(store.settings, as_of), as_of, versions, code_digest(*CODE))
    held = Snapshot.find(store.warehouse, wanted.name)
    if held and held.code == wanted.code and versions.items() <= held.versions.items():
        return held
    _write(wanted, *_build(store, wanted))
    return Snapshot.require(store.settings, as_of)


def split_sizes(warehouse: Warehouse, snapshot: Snapshot) -> dict[str, int]:
    splits = warehouse.read(tables.EXAMPLES, ["split"], snapshot=[snapshot.name])["split"]
    return dict(Counter(splits.to_pylist()).most_common())


def _build(store: Store, snapshot: Snapshot) -> list[Checked]:
    """The snapshot's tables, `examples` first."""

    def check(table: Table, rows: DataFrame) -> Checked:
        labels = {"snapshot": F.lit(snapshot.name), "as_of": F.lit(snapshot.as_of)}
        return store.check(table, rows.withColumns(labels))

    settings = store.settings.features
    reviews, items, documents, mentions = (store.read(t, snapshot.versions[t.name]) for t in INPUTS)
    require_extracted(reviews, documents)
    current = materialise(with_features(current_reviews(reviews, items, snapshot.as_of), mentions))
    examples = _examples(current, store.settings, snapshot.as_of)
    anonymous = current.where(F.col("user_id").isNull())

    # All that is mined comes from these rows, of which none is held out.
    evidence = examples.where(_is_train()).unionByName(anonymous, allowMissingColumns=True)
    weights = feature_weights(evidence, name_features(evidence, items, mentions), settings)
    seen, opinions = (rows.join(evidence, "review_id", "semi") for rows in (documents, mentions))
    mined = vocabulary(seen, opinions, settings.vocabulary)
    tokens = check(tables.VOCABULARY, numbered(mined, opinions))

    encoded = materialise(token_ids(documents.join(current, "review_id", "semi"), tokens.rows))
    reference = F.when(~_is_train(), F.col("reference"))
    examples = examples.join(encoded, "review_id").withColumn("reference", reference)
    return [
        check(tables.EXAMPLES, examples),
        check(tables.ANONYMOUS_REVIEWS, anonymous.join(encoded, "review_id")),
        check(tables.FEATURE_WEIGHTS, weights),
        tokens,
    ]


def _examples(reviews: DataFrame, settings: Settings, as_of: date) -> DataFrame:
    examples = materialise(split(reviews.where(F.col("user_id").isNotNull()), settings.features))
    if examples.where(_is_train()).isEmpty():
        raise WhyrecError(
            f"Dataset {settings.dataset} has no training example before {as_of}: it needs reviews "
            f"with a user id, at least {settings.features.k_core} a user and an item."
        )
    return examples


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
