"""The tokens that text models know, and which of them are concepts."""

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from whyrec.jobs.runtime.spark_job import materialise
from whyrec.jobs.text.sentences import tokens
from whyrec.settings import VocabularySettings

# Of the reviews that hold a concept, at least this share give an opinion of it.
MIN_OPINED_SHARE = 0.03
_PLURALS = (("s", ""), ("es", ""), ("ies", "y"))


def vocabulary(
    documents: DataFrame, mentions: DataFrame, settings: VocabularySettings
) -> DataFrame:
    """The most frequent tokens and all concepts, as (token, reviews, is_concept).

    A multi-word concept is one token, its words joined by spaces. Its reviews count for its
    words too.
    """
    words = materialise(_word_counts(documents))
    if settings.concepts:
        concepts = _counted(_listed(documents, settings.concepts), words, documents)
    else:
        concepts = _mined(documents, mentions, words, settings)
    frequent = _top(words, settings.size).withColumn("is_concept", F.lit(False))
    rows = frequent.unionByName(
        concepts.select("token", "reviews", F.lit(True).alias("is_concept"))
    )
    return rows.groupBy("token", "reviews").agg(F.max("is_concept").alias("is_concept"))


def _word_counts(documents: DataFrame) -> DataFrame:
    held = documents.select(F.explode(F.array_distinct("tokens")).alias("token"))
    return held.groupBy("token").agg(F.count("*").alias("reviews"))


def _top(words: DataFrame, count: int) -> DataFrame:
    return words.orderBy(F.desc("reviews"), "token").limit(count)


def _listed(documents: DataFrame, concepts: tuple[str, ...]) -> DataFrame:
    spelt = sorted({" ".join(tokens(concept)) for concept in concepts})
    return documents.sparkSession.range(1).select(F.explode(F.lit(spelt)).alias("token"))


def _mined(
    documents: DataFrame, mentions: DataFrame, words: DataFrame, settings: VocabularySettings
) -> DataFrame:
    """The nouns and noun phrases that reviews give opinions of, unless rare or commonplace."""
    least = settings.min_concept_share * documents.count()
    phrase = F.array_join(F.split(F.lower(F.translate("phrase", "’", "'")), r"\s+"), " ")
    candidates = (
        mentions.where(_is_noun(F.lower("phrase"), F.col("feature")))
        .groupBy(phrase.alias("token"))
        .agg(F.count_distinct("review_id").alias("opined"))
        .where(F.col("opined") >= MIN_OPINED_SHARE * least)
    )
    common = _top(words.where(F.col("token").rlike(r"\p{L}")), settings.common_words)
    counted = _counted(materialise(candidates.join(common, "token", "left_anti")), words, documents)
    is_informative = F.col("opined") >= MIN_OPINED_SHARE * F.col("reviews")
    return counted.where(is_informative & (F.col("reviews") >= least))


def _is_noun(phrase: Column, feature: Column) -> Column:
    """The phrase is its feature or the plural: "rooms" is, but not "located" or "the room"."""
    written, name = (F.regexp_replace(text, r"[\s'’-]", "") for text in (phrase, feature))
    forms = (F.regexp_replace(written, f"{plural}$", singular) for plural, singular in _PLURALS)
    return name.isin(written, *forms)


def _counted(candidates: DataFrame, words: DataFrame, documents: DataFrame) -> DataFrame:
    """The candidates that occur, with the number of reviews that hold each."""
    phrases = candidates.select("token", F.split("token", " ").alias("phrase"))
    places = documents.select("review_id", "tokens", F.posexplode("tokens").alias("place", "word"))
    stands_here = F.slice("tokens", F.col("place") + 1, F.size("phrase")) == F.col("phrase")
    phrase_counts = (
        places.join(
            F.broadcast(phrases.where(F.size("phrase") > 1)), F.col("word") == F.get("phrase", 0)
        )
        .where(stands_here)
        .groupBy("token")
        .agg(F.count_distinct("review_id").alias("reviews"))
    )
    return candidates.join(words.unionByName(phrase_counts), "token")
