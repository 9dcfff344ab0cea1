"""Tells features that are only an item's or its city's name, as in "the Lenox was lovely"."""

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F


def name_features(reviews: DataFrame, items: DataFrame, mentions: DataFrame) -> DataFrame:
    """The features that are mostly written with a capital and a word of their item's name or city.

    "Pizza" is in many a restaurant's name, but it is seldom written with a capital.
    """
    own_words = _words(F.concat_ws(" ", "name", "city")).alias("own_words")
    is_name = F.col("phrase").rlike(r"^\p{Lu}") & F.arrays_overlap(
        _words(F.col("phrase")), "own_words"
    )
    return (
        mentions.join(reviews.select("review_id", "item_id"), "review_id")
        .join(items.select("item_id", own_words), "item_id", "left")
        .groupBy("feature")
        .agg((2 * F.count_if(is_name) > F.count("*")).alias("is_name"))
        .where("is_name")
    )


def _words(text: Column) -> Column:
    return F.regexp_extract_all(F.lower(text), F.lit(r"\p{L}{2,}"), 0)
