"""Every table, declared once. Its Delta schema, its suite and its page in the docs follow."""

from dataclasses import dataclass

import pyarrow as pa

TEXT, INT, LONG, FLOAT, BOOL = pa.string(), pa.int32(), pa.int64(), pa.float64(), pa.bool_()
DATE, TIME = pa.date32(), pa.timestamp("us", "UTC")


@dataclass(frozen=True)
class Column:
    name: str
    type: pa.DataType
    comment: str
    nullable: bool = False
    values: tuple[str | int, ...] = ()
    between: tuple[float | None, float | None] | None = None


@dataclass(frozen=True)
class Table:
    name: str
    comment: str
    key: tuple[str, ...]
    columns: tuple[Column, ...]
    partition: tuple[str, ...] = ()

    @property
    def schema(self) -> pa.Schema:
        return pa.schema(
            pa.field(column.name, column.type, column.nullable, {"comment": column.comment})
            for column in self.columns
        )


def conformed(rows: pa.Table, schema: pa.Schema) -> pa.Table:
    """`rows` in today's types. Columns and fields that an earlier release lacked are null."""
    held = rows.column_names
    columns = [rows[f.name] if f.name in held else pa.nulls(len(rows), f.type) for f in schema]
    return pa.table(columns, names=schema.names).cast(schema)


SNAPSHOT = Column("snapshot", TEXT, "The cutoff and a hash of the feature settings.")
AS_OF = Column("as_of", DATE, "The cutoff: reviews written before this day, 00:00 UTC, count.")
REVIEW_ID = Column("review_id", TEXT, "The dump's id, or a hash of user, item and date.")
USER_ID = Column("user_id", TEXT, "The dump's id of the user.")
ITEM_ID = Column("item_id", TEXT, "The dump's id of the item.")
RATING = Column("rating", FLOAT, "Stars.", between=(1, 5))
REVIEWED_AT = Column("reviewed_at", TIME, "When it was written; null if undated.", nullable=True)
FEATURE = Column("feature", TEXT, "What is talked about, normalised.")
MODEL = Column("model", TEXT, "The model's name, as in `--model`.")
SOURCE_FILE = Column("source_file", TEXT, "The dump that it came from.")
CONTENT_HASH = Column("content_hash", LONG, "Differs between two versions of one record.")
QUOTE = pa.struct(
    {"review_id": TEXT, "feature": TEXT, "polarity": INT, "sentence": TEXT, "reviewed_on": DATE}
)
TEXTS, QUOTES = pa.list_(TEXT), pa.list_(QUOTE)

FILES = Table(
    "files",
    "One row for each input file.",
    key=("path",),
    columns=(
        Column("path", TEXT, "Where the file was read."),
        Column("fingerprint", TEXT, "Its size and modification time."),
        Column("settings", TEXT, "The settings that it was read with, as JSON."),
        Column(
            "status",
            TEXT,
            "What became of it.",
            values=("ingested", "skipped", "refused", "removed"),
        ),
        Column("layout", TEXT, "What it holds; empty if that is unknown."),
        Column("note", TEXT, "Why it was refused, or what was skipped or rejected."),
        Column("read", LONG, "Its records.", between=(0, None)),
        Column("rejected", LONG, "Those of them in `rejects`.", between=(0, None)),
        Column("profile", pa.map_(TEXT, LONG), "Its columns, and counts of values and rejects."),
        Column("is_whole", BOOL, "False once the tables may hold rows that it no longer does."),
        Column("modified_at", TIME, "When it last changed; of two files, the newer one wins."),
        Column("ingested_at", TIME, "When it was last read."),
    ),
)

REVIEWS = Table(
    "reviews",
    "One row for each review.",
    key=("review_id",),
    columns=(
        REVIEW_ID,
        Column("user_id", TEXT, "The dump's id of the user; null if anonymous.", nullable=True),
        ITEM_ID,
        RATING,
        Column("title", TEXT, "The headline, as written.", nullable=True),
        Column("text", TEXT, "The review, as written.", nullable=True),
        REVIEWED_AT,
        Column("context", pa.map_(TEXT, TEXT), "The review's own contexts, by category."),
        SOURCE_FILE,
        Column("ingested_at", TIME, "When this copy of the review arrived."),
        CONTENT_HASH,
    ),
)

REVIEW_FORMS = Table(
    "review_forms",
    "One row for each file's copy of a review that several files hold, for `ingest --remove`.",
    key=("review_id", "source_file"),
    columns=REVIEWS.columns,
)

FACTS = (
    Column(
        "price", FLOAT, "Its price, or its level from 1 to 4.", nullable=True, between=(0, None)
    ),
    Column("latitude", FLOAT, "In degrees north.", nullable=True, between=(-90, 90)),
    Column("longitude", FLOAT, "In degrees east.", nullable=True, between=(-180, 180)),
    Column("state", TEXT, "Its state or province, as written.", nullable=True),
    Column("brand", TEXT, "Its brand, as written.", nullable=True),
    Column("attributes", pa.map_(TEXT, TEXT), "The publisher's attributes.", nullable=True),
)
"""What a dump may say of an item, beyond what models read."""

ITEMS = Table(
    "items",
    "One row for each item that a dump describes.",
    key=("item_id",),
    columns=(
        ITEM_ID,
        Column("name", TEXT, "What people call it.", nullable=True),
        Column("city", TEXT, "Becomes the `destination` context.", nullable=True),
        Column("categories", TEXTS, "The publisher's categories.", nullable=True),
        Column("is_open", BOOL, "False for a closed business; null if unknown.", nullable=True),
        *FACTS,
    ),
)

ITEM_FORMS = Table(
    "item_forms",
    "One row for what each file says of an item; `items` is made from these.",
    key=("item_id", "source_file"),
    columns=(*ITEMS.columns, SOURCE_FILE, CONTENT_HASH),
)

REJECTS = Table(
    "rejects",
    "One row for each bad record.",
    key=(),
    columns=(
        SOURCE_FILE,
        Column("record", TEXT, "Its fields as JSON or, if it is broken, its text."),
        Column("reason", TEXT, "Why it was rejected."),
        Column("detail", TEXT, "The value at fault.", nullable=True),
        Column("user_id", TEXT, "Its author, where one could be read.", nullable=True),
    ),
)

FORGOTTEN = Table(
    "forgotten",
    "One row for each erased user, whom `ingest` leaves out.",
    key=("user_hash",),
    columns=(
        Column("user_hash", TEXT, "The SHA-256 of the user's id."),
        Column("forgotten_at", TIME, "When the erasure began."),
        Column("is_finished", BOOL, "False until `forget` has run to its end."),
    ),
)

DOCUMENTS = Table(
    "documents",
    "One row for each review that `extract` has read.",
    key=("review_id",),
    columns=(
        REVIEW_ID,
        Column("text_hash", LONG, "A hash of the title and text that were read."),
        Column("extractor", TEXT, "A fingerprint of the tagger and code that read them."),
        Column("tokens", TEXTS, "The text's words and punctuation, in lower case."),
        Column("first_sentence", INT, "The first sentence's length in tokens.", between=(0, None)),
    ),
)
READING = ["review_id", "text_hash", "extractor"]
"""The columns of `documents` that say which text was read, and by what."""

MENTIONS = Table(
    "mentions",
    "One row for each opinion about a feature.",
    key=("review_id", "position"),
    columns=(
        REVIEW_ID,
        Column("position", INT, "Its place among the review's mentions.", between=(0, None)),
        Column("sentence", TEXT, "The sentence that holds it."),
        Column("phrase", TEXT, "The feature as written."),
        FEATURE,
        Column("opinion", TEXT, "What is said of it, as written."),
        Column("polarity", INT, "Negative, neutral or positive.", values=(-1, 0, 1)),
    ),
)

_OBSERVED = (
    ITEM_ID,
    RATING,
    REVIEWED_AT,
    Column("context", pa.map_(TEXT, TEXT), "The review's contexts and its item's destination."),
    Column("features", TEXTS, "The distinct features that it mentions, but no names."),
    Column("praised", TEXTS, "The feature of each of its positive mentions."),
    Column("faulted", TEXTS, "The feature of each of its negative mentions."),
    Column("opening", pa.list_(INT), "The ids of its first 30 tokens."),
    Column("concepts", pa.list_(INT), "The ids of its first 30 distinct concepts."),
)

EXAMPLES = Table(
    "examples",
    "One row for each review that a snapshot's models learn from or are measured on.",
    key=("snapshot", "review_id"),
    partition=("snapshot",),
    columns=(
        SNAPSHOT,
        AS_OF,
        REVIEW_ID,
        USER_ID,
        *_OBSERVED,
        Column("split", TEXT, "Its part of the data.", values=("train", "validation", "test")),
        Column("sentence", pa.list_(INT), "The token ids of its first sentence: CAML's target."),
        Column("reference", TEXT, "If held out, that sentence's tokens.", nullable=True),
    ),
)

ANONYMOUS_REVIEWS = Table(
    "anonymous_reviews",
    "One row for each review without a user: no example, but training evidence about its item.",
    key=("snapshot", "review_id"),
    partition=("snapshot",),
    columns=(SNAPSHOT, AS_OF, REVIEW_ID, *_OBSERVED),
)

FEATURE_WEIGHTS = Table(
    "feature_weights",
    "One row for each feature that a context's training reviews praise.",
    key=("snapshot", "category", "context", "feature"),
    partition=("snapshot",),
    columns=(
        SNAPSHOT,
        AS_OF,
        Column("category", TEXT, "The kind of context, such as `companion`."),
        Column("context", TEXT, "Its value, such as `business`."),
        FEATURE,
        Column("frequency", LONG, "Positive mentions in this context.", between=(1, None)),
        Column(
            "support", LONG, "Their reviews; one user's on one day count once.", between=(1, None)
        ),
        Column("pmi", FLOAT, "CAESAR's Eq. 1.", between=(0, 1)),
        Column("weight", FLOAT, "How particular it is to this context.", between=(-1, 1)),
        Column("rank", INT, "Its place in this context, by weight.", between=(1, None)),
        Column("is_distinctive", BOOL, "Whether this context praises it more, beyond chance."),
    ),
)

VOCABULARY = Table(
    "vocabulary",
    "One row for each token that text models know.",
    key=("snapshot", "token"),
    partition=("snapshot",),
    columns=(
        SNAPSHOT,
        AS_OF,
        Column("token", TEXT, "A word, a punctuation mark or a multi-word concept."),
        Column("reviews", LONG, "The training reviews that hold it.", between=(1, None)),
        Column("is_concept", BOOL, "Whether it names something that reviews are about."),
        Column("token_id", INT, "Concepts first, then by frequency.", between=(3, None)),
        Column("spelling", TEXT, "Its usual form, if that has capitals.", nullable=True),
    ),
)

PREDICTIONS = Table(
    "predictions",
    "One row for each test example of each training run: the trial fit's raw output.",
    key=("run_id", "review_id"),
    partition=("run_id",),
    columns=(
        Column("run_id", TEXT, "The MLflow run."),
        SNAPSHOT,
        MODEL,
        REVIEW_ID,
        USER_ID,
        ITEM_ID,
        RATING,
        Column("predicted", FLOAT, "The predicted stars.", nullable=True, between=(1, 5)),
        Column(
            "item_rank",
            INT,
            "Its place in or after the user's list, among the items that they had not reviewed.",
            nullable=True,
            between=(1, None),
        ),
        Column("features", TEXTS, "The model's top five features.", nullable=True),
        Column("explanation", TEXT, "The model's own words, unchecked.", nullable=True),
    ),
)

CLAIM = pa.struct(
    {"feature": TEXT, "polarity": INT, "agreeing": LONG, "mentioning": LONG}
    | {"label": TEXT, "opinions": TEXTS, "counted": TEXTS}
    | {"lift": FLOAT, "salience": FLOAT, "latest": DATE}
)
TERM = pa.struct({"term": TEXT, "praising": INT, "faulting": INT})
AUDIENCE = pa.struct({"category": TEXT, "context": TEXT, "reviews": LONG, "mean_rating": FLOAT})
CHANGE = (
    FEATURE,
    Column("polarity", INT, "Whether it is complaints or praise that changed.", values=(-1, 1)),
    Column("since", DATE, "The first day of the recent reviews."),
    Column("earlier_share", FLOAT, "The share of earlier reviews that said so.", between=(0, 1)),
    Column("recent_share", FLOAT, "The share of recent reviews that do.", between=(0, 1)),
    Column("earlier_reviews", LONG, "Its reviews with opinions before then.", between=(1, None)),
    Column("recent_reviews", LONG, "Those since.", between=(1, None)),
    Column("p_value", FLOAT, "Fisher's, corrected for the item's other tests.", between=(0, 1)),
    Column("explanation", TEXT, "The change in words."),
)
_CHANGES = pa.list_(pa.struct({column.name: column.type for column in CHANGE}))
PROFILE = (
    ITEM_ID,
    Column("name", TEXT, "Null where no dump names the item.", nullable=True),
    Column("categories", TEXTS, "The publisher's categories.", nullable=True),
    Column("destination", TEXT, "Where it is.", nullable=True),
    Column("is_open", BOOL, "False for a business that is known to be closed."),
    Column("reviews", LONG, "Its reviews before the cutoff.", between=(0, None)),
    Column("mean_rating", FLOAT, "Their mean stars, if it has any.", nullable=True, between=(1, 5)),
    Column("claims", pa.list_(CLAIM), "The features that they agree on, most agreed first."),
    *FACTS,
    Column("audiences", pa.list_(AUDIENCE), "Its reviews and stars by context.", nullable=True),
    Column("changes", _CHANGES, "Its rows of `item_changes`.", nullable=True),
    Column("terms", pa.list_(TERM), "Internal: the index for `search`.", nullable=True),
    Column("vector", pa.list_(pa.int8()), "Internal: the index for `similar`.", nullable=True),
)
TERM_EVIDENCE = Column("term_evidence", QUOTES, "Internal: sentences for the terms.", nullable=True)

SNAPSHOT_PROFILES = Table(
    "snapshot_profiles",
    "One row for each of a snapshot's items: its profile. A version carries all but the quotes.",
    key=("snapshot", "item_id"),
    partition=("snapshot",),
    columns=(
        SNAPSHOT,
        AS_OF,
        *PROFILE,
        Column("evidence", QUOTES, "Internal: kept for `item_profiles`.", nullable=True),
        TERM_EVIDENCE,
    ),
)

ITEM_PROFILES = Table(
    "item_profiles",
    "One row for each reviewed or newly listed item: all that a served explanation may say of it.",
    key=("item_id",),
    columns=(
        AS_OF,
        *PROFILE,
        Column("evidence", QUOTES, "Sentences for the claims."),
        TERM_EVIDENCE,
    ),
)

SIMILAR_ITEMS = Table(
    "similar_items",
    "One row for each item that is like another.",
    key=("item_id", "rank"),
    columns=(
        ITEM_ID,
        Column("rank", INT, "From 1, the most alike first.", between=(1, None)),
        Column("similar_item_id", TEXT, "The item that is like it."),
        Column("similar_item_name", TEXT, "Null where no dump names it.", nullable=True),
        Column("score", FLOAT, "How alike they are, up to 1."),
        Column("explanation", TEXT, "In what way they are alike."),
        Column("evidence", QUOTES, "The similar item's sentences for what both are praised for."),
        AS_OF,
    ),
)

ITEM_CHANGES = Table(
    "item_changes",
    "One row for each feature whose recent reviews differ from an item's earlier ones.",
    key=("item_id", "feature"),
    columns=(ITEM_ID, *CHANGE, AS_OF),
)

RECOMMENDATIONS = Table(
    "recommendations",
    "One row for each item that a model's champion recommends to a user.",
    key=("model", "user_id", "rank"),
    partition=("model",),
    columns=(
        MODEL,
        USER_ID,
        Column("rank", INT, "From 1, the best first.", between=(1, None)),
        ITEM_ID,
        Column("item_name", TEXT, "Null where no dump names the item.", nullable=True),
        Column("score", FLOAT, "What the list is sorted by, on the model's own scale."),
        Column("predicted", FLOAT, "The predicted stars.", nullable=True, between=(1, 5)),
        Column("explanation", TEXT, "Why, in words that the evidence supports."),
        Column("evidence", QUOTES, "The sentences behind the explanation's claims."),
        Column("is_generated", BOOL, "Whether it opens with a sentence that the model wrote."),
        Column("model_version", INT, "The registered version that scored it."),
        AS_OF,
        Column(
            "linked_item_id", TEXT, "The user's item that the explanation names.", nullable=True
        ),
    ),
)

OUTCOMES = Table(
    "outcomes",
    "One row for each night's lists of a model: how they fared on the reviews that came next.",
    key=("model", "reviews_after"),
    partition=("model",),
    columns=(
        MODEL,
        Column("model_version", INT, "The registered version that scored them."),
        Column("as_of", DATE, "Their cutoff."),
        Column("reviews_after", TIME, "When the latest review that they knew was written."),
        Column("reviews_until", TIME, "When the latest review that they are judged on was."),
        Column("users", LONG, "Those with a list who liked a new item since.", between=(1, None)),
        Column("ndcg", FLOAT, "NDCG@10, as a mean over them.", between=(0, None)),
        Column("recall", FLOAT, "Recall@10, likewise.", between=(0, None)),
        Column("baseline_ndcg", FLOAT, "That of `trending-nearby`.", between=(0, None)),
        Column("baseline_recall", FLOAT, "That of `trending-nearby`.", between=(0, None)),
    ),
)

ON_SPLIT = pa.struct({"value": FLOAT, "trials": INT, "tuned": TEXT, "run_id": TEXT})
LEADERBOARD = Table(
    "leaderboard",
    "One row for each model and metric of each comparison.",
    key=("compared_at", "model", "metric"),
    columns=(
        Column("compared_at", TIME, "When the comparison ended; the same in all its rows."),
        AS_OF,
        Column("protocol", TEXT, "Its splits and its budget, as JSON."),
        MODEL,
        Column("metric", TEXT, "A metric of the test rows, or the time of the best trial's fit."),
        Column("place", INT, "From 1, the best first.", nullable=True, between=(1, None)),
        Column("value", FLOAT, "The mean over the splits.", nullable=True, between=(0, None)),
        Column("low", FLOAT, "The start of its 95% interval.", nullable=True),
        Column("high", FLOAT, "The end of that interval.", nullable=True),
        Column("rival", TEXT, "The best other model by this metric.", nullable=True),
        Column("gap", FLOAT, "The value less the rival's.", nullable=True),
        Column("gap_low", FLOAT, "The start of the gap's paired 95% interval.", nullable=True),
        Column("gap_high", FLOAT, "The end of that interval.", nullable=True),
        Column("p_value", FLOAT, "Of the paired test, two-sided.", nullable=True, between=(0, 1)),
        Column("splits", pa.list_(ON_SPLIT), "Each split's value, with its best settings as JSON."),
        Column("error", TEXT, "Why the model was left out, in its only row.", nullable=True),
    ),
)

CHECK = pa.struct(
    {"metric": TEXT, "rival": TEXT, "version": INT}
    | {"ours": FLOAT, "theirs": FLOAT, "low": FLOAT, "high": FLOAT, "passed": BOOL}
)
MARGIN = pa.struct({"metric": TEXT, "users": LONG, "draws": pa.list_(FLOAT)})

PROMOTIONS = Table(
    "promotions",
    "One row for each verdict, rollback, and champion that a person has changed.",
    key=("model", "decided_at"),
    columns=(
        MODEL,
        Column("version", INT, "The version that was judged or withdrawn.", between=(1, None)),
        Column("run_id", TEXT, "Its MLflow run."),
        SNAPSHOT,
        Column(
            "outcome",
            TEXT,
            "`approved` has passed, and awaits a person.",
            values=("promoted", "approved", "rejected", "rolled_back", "moved_by_hand"),
        ),
        Column("reason", TEXT, "Why, in words."),
        Column("champion_before", INT, "Null if there was none.", nullable=True),
        Column("champion_after", INT, "Null if there is still none.", nullable=True),
        Column("rows", LONG, "The test rows that it was measured on.", between=(0, None)),
        Column("checks", pa.list_(CHECK), "Each comparison, with the 95% interval of its gap."),
        Column("margins", pa.list_(MARGIN), "Empty, except in rows from before 0.3.0."),
        Column("decided_at", TIME, "When."),
    ),
)

STAGE_STATE = Table(
    "stage_state",
    "One row for each derived table, or part of one, that says what it was last made from.",
    key=("table_name", "part"),
    columns=(
        Column("table_name", TEXT, "The table that a stage wrote."),
        Column("part", TEXT, "Its snapshot or model; empty for the whole table."),
        Column("basis", TEXT, "The inputs, settings and code, as JSON."),
        Column("is_complete", BOOL, "False during a rewrite, and after a crash or an erasure."),
        Column("written_at", TIME, "When the last write ended."),
    ),
)

TABLES = {table.name: table for table in list(globals().values()) if isinstance(table, Table)}
