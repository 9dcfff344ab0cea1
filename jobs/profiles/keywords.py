"""Each item as a vector, from the things that its reviews talk about and from its listing."""

from collections import Counter
from zlib import crc32

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F
from scipy.sparse import csr_array

from whyrec.jobs.profiles.usage import Usage
from whyrec.jobs.runtime.spark_job import materialise
from whyrec.jobs.text.feature_names import singular
from whyrec.jobs.text.meanings import meanings, unit
from whyrec.jobs.text.word_classes import content_words
from whyrec.models.data.item_words import GENERIC

WORDS, AN_ITEM = 8000, 64
NOUN = 0.1
"""A word counts in full if this share of its uses is as a feature."""
KIND = 3.0
"""How much more a word counts for naming a kind of item, as in "Thai place"."""
LISTING = 0.7
"""The weight of an item's name and categories, beside its reviews."""
SPELLING_WIDTH = 128


def item_vectors(
    reviews: DataFrame, items: DataFrame, documents: DataFrame, usage: Usage
) -> DataFrame:
    """The driver holds a few words for each item, and none of the text."""
    listed = items.select("item_id", "name", "categories").orderBy("item_id").toArrow()
    ids = listed["item_id"]
    reviewed = _embedded(_keywords(reviews, documents, usage), ids)
    vectors = unit(reviewed + LISTING * _embedded(_listing_words(listed), ids))
    small = (127 * vectors / np.abs(vectors).max(1, keepdims=True).clip(1e-9)).round()
    offsets = np.arange(len(ids) + 1) * vectors.shape[1]
    column = pa.ListArray.from_arrays(offsets, small.astype(np.int8).ravel())
    return items.sparkSession.createDataFrame(pa.table({"item_id": ids, "vector": column}))


def _keywords(reviews: DataFrame, documents: DataFrame, usage: Usage) -> pa.Table:
    """TF-IDF, with more weight for the words that people hold opinions of."""
    nouns = F.broadcast(reviews.sparkSession.createDataFrame(_nouns(usage)))
    counts = materialise(
        documents.join(reviews, "review_id")
        .select("item_id", "tokens")
        .repartition("item_id")  # before a text becomes a row for each word
        .select("item_id", F.explode("tokens").alias("token"))
        .join(nouns, "token")
        .groupBy("item_id", "word", "as_feature", "as_kind")
        .count()
    )
    words = counts.groupBy("word").agg(F.sum("count").alias("uses"), F.count("*").alias("items"))
    rarity = F.log(counts.select("item_id").distinct().count() / F.col("items")) + 0.5
    is_noun = F.least(F.col("as_feature") / F.col("uses") / NOUN, F.lit(1.0))
    is_kind = F.col("as_kind") / (F.col("as_feature") + 10)
    place = F.row_number().over(Window.partitionBy("item_id").orderBy(F.desc("weight"), "word"))
    return (
        counts.join(F.broadcast(words), "word")
        .withColumn("weight", F.col("count") * rarity * is_noun * (1 + KIND * is_kind))
        .withColumn("place", place)
        .where(F.col("place") <= AN_ITEM)
        .select("item_id", "word", "weight")
        .toArrow()
    )


def _nouns(usage: Usage) -> pa.Table:
    """The commonest words of features, under each token that spells them."""
    as_feature: Counter[str] = Counter()
    as_kind: Counter[str] = Counter()
    for feature, mentions in usage.sizes.items():
        before, _, head = feature.rpartition(" ")
        as_feature.update(dict.fromkeys(content_words(feature), mentions))
        as_kind.update(dict.fromkeys(content_words(before), mentions * (head in GENERIC)))
    common = sorted(as_feature, key=lambda word: (-as_feature[word], word))[:WORDS]
    rows = [
        {"token": token, "word": word, "as_feature": as_feature[word], "as_kind": as_kind[word]}
        for word in common
        for token in {word, f"{word}s", f"{word}es", f"{word[:-1]}ies"}
        if singular(token) == word
    ]
    types = {"token": "string", "word": "string", "as_feature": "int64", "as_kind": "int64"}
    return pa.Table.from_pylist(rows, pa.schema(types))


def _listing_words(listed: pa.Table) -> pa.Table:
    """A word that only one item has makes it like no other, so it is left out."""
    pairs = [
        (item, word)
        for item, name, categories in zip(*(c.to_pylist() for c in listed.columns), strict=True)
        for word in {w for each in [name or "", *(categories or ())] for w in content_words(each)}
    ]
    items = Counter(word for _, word in pairs)
    rows = [
        {"item_id": item, "word": word, "weight": np.log(len(listed) / items[word])}
        for item, word in pairs
        if items[word] > 1
    ]
    types = {"item_id": "string", "word": "string", "weight": "float64"}
    return pa.Table.from_pylist(rows, pa.schema(types))


def _embedded(weights: pa.Table, ids: pa.ChunkedArray) -> np.ndarray:
    """Half of a vector is what the words mean, and half is which words they are."""
    words = pc.unique(weights["word"]).sort()
    cells = (
        pc.index_in(weights[name], among) for name, among in [("item_id", ids), ("word", words)]
    )
    places = tuple(each.to_numpy() for each in cells)
    matrix = csr_array((weights["weight"].to_numpy(), places), shape=(len(ids), len(words)))
    meant = unit(matrix @ meanings(words.to_pylist()))
    has_words = meant.any(1, keepdims=True)
    meant = unit(meant - has_words * meant.sum(0) / max(has_words.sum(), 1))
    signs = np.reshape([_signs(word) for word in words.to_pylist()], (-1, SPELLING_WIDTH))
    return unit(np.hstack([meant, unit(matrix @ signs)]))


def _signs(word: str) -> np.ndarray:
    return np.random.default_rng(crc32(word.encode())).choice([-1.0, 1.0], SPELLING_WIDTH)
