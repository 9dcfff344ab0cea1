"""Numbers the vocabulary, and gives each review the compact token ids that text models read."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import compress, count, repeat
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema

from whyrec.models.text import END, FIRST_CONCEPT, MAX_TOKENS, RARE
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
    rows = vocabulary.select("token", "token_id", "is_concept").collect()
    encoder = Encoder({row[0]: row[1] for row in rows}, {row[0] for row in rows if row[2]})

    def encode(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            yield pa.RecordBatch.from_pylist([encoder(**row) for row in batch.to_pylist()], ENCODED)

    # One string a review reaches Python several times as fast as a list of them.
    text = F.array_join("tokens", " ").alias("text")
    spread = documents.repartition(documents.sparkSession.sparkContext.defaultParallelism)
    return spread.select("review_id", text, "first_sentence").mapInArrow(
        encode, from_arrow_schema(ENCODED)
    )


class Encoder:
    def __init__(self, ids: Mapping[str, int], concepts: set[str]) -> None:
        self.ids, self.concepts = ids, {ids[concept] for concept in concepts}
        phrases = sorted(map(str.split, concepts), key=len)
        self.longest = {words[0]: len(words) for words in phrases if len(words) > 1}

    def __call__(self, review_id: str, text: str, first_sentence: int) -> dict[str, Any]:
        words = text.split()
        numbers = self._numbers(words)
        sentence = self._numbers(words[:first_sentence])
        concepts = list(filter(self.concepts.__contains__, dict.fromkeys(numbers)))
        return {
            "review_id": review_id,
            "opening": numbers[:MAX_TOKENS],
            "concepts": sorted(concepts[:MAX_TOKENS]),
            # A sentence that is cut short gets no END: that is not where sentences end.
            "sentence": [*sentence, END][: MAX_TOKENS + 1] if sentence else [],
            "reference": " ".join(words[:first_sentence]),
        }

    def _numbers(self, words: Sequence[str]) -> list[int]:
        """The longest concept that starts at a word is one token."""
        alone, numbers, done = list(map(self.ids.get, words, repeat(RARE))), [], 0
        for at, end, number in self._phrases(words):
            if at >= done:
                numbers += [*alone[done:at], number]
                done = end
        return numbers + alone[done:]

    def _phrases(self, words: Sequence[str]) -> Iterator[tuple[int, int, int]]:
        """Start, end and number of each concept of several words: from the left, longest first."""
        for at in compress(count(), map(self.longest.__contains__, words)):
            for end in range(at + self.longest[words[at]], at + 1, -1):
                if number := self.ids.get(" ".join(words[at:end])):
                    yield at, end, number
