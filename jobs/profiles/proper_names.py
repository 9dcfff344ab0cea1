"""Tells features that are only names: "the Lenox was lovely", "Huong was so helpful"."""

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

TITLED = r"^(mr|mrs|ms|miss|dr)\b\.? "
CAPITALISED = r"^\p{Lu}\p{Ll}+( \p{Lu}\p{Ll}+)*$"
SAID_OF_PEOPLE = (
    r"(?i)\b(attentive|friendly|helpful|kind|knowledgeable|professional|rude|thanks?)\b"
)


def name_features(reviews: DataFrame, items: DataFrame, mentions: DataFrame) -> DataFrame:
    """The features that are the name of their item or its city, of a person, or of a brand.

    Names are mostly written with a capital, and "pizza" seldom is, even at Pizza Palace. Several
    such words, as in "Space Needle", may be worth a visit, unless they are praised as people are.
    """
    feature, phrase = F.col("feature"), F.col("phrase")
    own_words = _words(F.concat_ws(" ", "name", "city")).alias("own_words")
    is_own = phrase.rlike(r"^\p{Lu}") & F.arrays_overlap(_words(phrase), "own_words")
    is_own |= feature.contains(" ") & (F.size(F.array_except(_words(feature), "own_words")) == 0)
    has_capitals, count = phrase.rlike(CAPITALISED), F.count("*")
    is_proper = (3 * F.count_if(has_capitals) > 2 * count) & F.bool_or(
        has_capitals & ~F.col("sentence").startswith(phrase)
    )
    is_person = 5 * F.count_if(F.col("opinion").rlike(SAID_OF_PEOPLE)) > count
    is_name = (
        (2 * F.count_if(is_own) > count)
        | feature.rlike(TITLED)
        | is_proper & (is_person | ~feature.contains(" "))
    )
    return (
        mentions.join(reviews.select("review_id", "item_id"), "review_id")
        .join(items.select("item_id", own_words), "item_id", "left")
        .groupBy("feature")
        .agg(is_name.alias("is_name"))
        .where("is_name")
    )


def _words(text: Column) -> Column:
    return F.regexp_extract_all(F.lower(text), F.lit(r"\p{L}{2,}"), 0)
