"""How a corpus words its opinions: one pass over the mentions, from which all else is added up."""

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from whyrec.jobs.shared.inputs import near


def placed(reviews: DataFrame) -> DataFrame:
    """What a mention takes from its review."""
    return near(
        reviews.select("review_id", "item_id", "rating", F.to_date("reviewed_at").alias("day"))
    )


def phrase_counts(reviews: DataFrame, items: DataFrame, mentions: DataFrame) -> DataFrame:
    """For each feature, phrase, opinion and polarity: its mentions, and how many stand where.

    `own` counts those that repeat their item's name or city. `reviews` are `placed`.
    """
    feature, phrase = F.col("feature"), F.col("phrase")
    is_own = phrase.rlike(r"^\p{Lu}") & F.arrays_overlap(_words(phrase), "own_words")
    is_own |= feature.contains(" ") & (F.size(F.array_except(_words(feature), "own_words")) == 0)
    flags = {
        "after_the": _follows("'the'"),
        "after_this": f"{_follows("'this'")} OR {_follows("'these'")}",
        "attributive": _follows("opinion"),
        "inside": "NOT startswith(sentence, phrase)",
    }
    said = mentions.withColumns({"opinion": F.lower("opinion"), "lowered": F.lower("sentence")})
    said = said.withColumns({name: F.expr(flag) for name, flag in flags.items()})
    named = items.where("coalesce(name, city) IS NOT NULL")
    own_words = _words(F.concat_ws(" ", "name", "city")).alias("own_words")
    return (
        said.join(reviews, "review_id")
        .join(named.select("item_id", own_words), "item_id", "left")
        .withColumn("own", F.col("own_words").isNotNull() & is_own)
        .groupBy("feature", "phrase", "opinion", "polarity")
        .agg(
            F.count("*").alias("mentions"),
            F.max("day").alias("latest"),
            *(F.count_if(name).alias(name) for name in [*flags, "own"]),
        )
    )


def _follows(word: str) -> str:
    return f"contains(lowered, concat_ws(' ', {word}, lower(phrase)))"


def _words(text: Column) -> Column:
    return F.regexp_extract_all(F.lower(text), F.lit(r"\p{L}{2,}"), 0)
