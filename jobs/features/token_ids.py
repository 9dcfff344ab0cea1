"""Numbers the vocabulary, and gives each review the compact token ids that text models read."""

from collections.abc import Iterable, Iterator

import pyarrow as pa
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema

from whyrec.jobs.text.token_encoder import Encoder
from whyrec.models.data.tokens import FIRST_CONCEPT
from whyrec.tables import EXAMPLES

ENCODED = pa.schema(
    map(EXAMPLES.schema.field, ["review_id", "opening", "concepts", "sentence", "reference"])
)


def numbered(vocabulary: DataFrame, mentions: DataFrame) -> DataFrame:
    """Add each token's number, and its usual capitals where it has any."""
    order = Window.orderBy(F.desc("is_concept"), F.desc("reviews"), "token")
    token_id = F.row_number().over(order) + FIRST_CONCEPT - 1
    return vocabulary.join(_spellings(mentions), "token", "left").withColumn("token_id", token_id)


def _spellings(mentions: DataFrame) -> DataFrame:
    # After a lower-case word, a capital comes from the word and not from its place.
    inside = F.regexp_extract_all("sentence", F.lit(r" (?<=\p{Ll} )(\p{L}[\p{L}']*)"))
    return (
        mentions.dropDuplicates(["review_id", "sentence"])
        .select(F.explode(inside).alias("spelling"))
        .groupBy("spelling")
        .count()  # `mode` over the words themselves would sort them all
        .groupBy(F.lower("spelling").alias("token"))
        .agg(F.min_by("spelling", F.struct(-F.col("count"), "spelling")).alias("spelling"))
        .where(F.col("spelling") != F.col("token"))
    )


def token_ids(documents: DataFrame, vocabulary: DataFrame) -> DataFrame:
    encoder = Encoder.of(vocabulary.select("token", "token_id", "is_concept").toArrow())

    def encode(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            encoded = encoder(batch["text"], batch["first_sentence"])
            yield pa.record_batch({"review_id": batch["review_id"], **encoded}).cast(ENCODED)

    # One string a review reaches Python several times as fast as a list of them.
    text = F.array_join("tokens", " ").alias("text")
    return documents.select("review_id", text, "first_sentence").mapInArrow(
        encode, from_arrow_schema(ENCODED)
    )
