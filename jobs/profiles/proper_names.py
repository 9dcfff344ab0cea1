"""Tells features that are only names: "the Lenox was lovely", "Huong was so helpful"."""

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

TITLED = r"^(mr|mrs|ms|miss|dr)\b\.? "
CAPITALISED = r"^\p{Lu}\p{Ll}+( \p{Lu}\p{Ll}+)*$"
SAID_OF_PEOPLE = (
    r"(?i)\b(attentive|friendly|helpful|kind|knowledgeable|professional|rude|thanks?)\b"
)


def name_features(phrases: DataFrame) -> DataFrame:
    """The features that are the name of their item or its city, of a person, or of a brand.

    Names are mostly written with a capital, and "pizza" seldom is, even at Pizza Palace. Several
    such words, as in "Space Needle", may be worth a visit, unless they are praised as people are.
    """

    def mentions(condition: Column) -> Column:
        return F.sum(F.when(condition, F.col("mentions")).otherwise(0))

    feature, count = F.col("feature"), F.sum("mentions")
    has_capitals = F.col("phrase").rlike(CAPITALISED)
    is_proper = (3 * mentions(has_capitals) > 2 * count) & F.bool_or(
        has_capitals & (F.col("inside") > 0)
    )
    is_person = 5 * mentions(F.col("opinion").rlike(SAID_OF_PEOPLE)) > count
    is_name = (
        (2 * F.sum("own") > count)
        | feature.rlike(TITLED)
        | is_proper & (is_person | ~feature.contains(" "))
    )
    return phrases.groupBy("feature").agg(is_name.alias("is_name")).where("is_name")
