"""CAESAR's contextual feature weights (section 4), as Spark aggregations."""

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from whyrec.jobs.runtime.spark_job import materialise
from whyrec.settings import FeatureSettings

FALSE_ALARMS = 0.05
"""The chance that a category of contexts that mean nothing gets any distinctive feature."""
MIN_RATIO = 1.5
"""How many times as often a context must praise a feature: in a big corpus, all is significant."""


def feature_weights(reviews: DataFrame, names: DataFrame, settings: FeatureSettings) -> DataFrame:
    """Weigh each feature in each context, from reviews as `examples` holds them."""
    # People write many reviews in one sitting, alike, so only sittings are independent evidence.
    sitting = F.coalesce(F.concat("user_id", F.to_date("reviewed_at")), "review_id")
    praise = reviews.select(
        sitting.alias("sitting"), "context", F.explode("praised").alias("feature")
    )
    overall = praise.groupBy("feature").agg(F.count("*").alias("feature_frequency"))
    pairs = materialise(
        praise.select("sitting", "feature", F.explode("context").alias("category", "context"))
        .groupBy("category", "context", "feature")
        .agg(F.count("*").alias("frequency"), F.count_distinct("sitting").alias("support"))
        .join(overall, "feature")
        .join(names, "feature", "left")
    )
    counts = (F.col("support") >= settings.min_support) & F.col("is_name").isNull()
    weighted = _with_margins(pairs).withColumns(
        {"weight": _weight(settings, counts), "is_distinctive": counts & _is_beyond_chance()}
    )
    by_weight = Window.partitionBy("category", "context").orderBy(
        # Rounded to single precision, so that a rounding error cannot break a tie.
        F.col("weight").cast("float").desc(),
        F.desc("frequency"),
        "feature",
    )
    return weighted.withColumn("rank", F.row_number().over(by_weight))


def _with_margins(pairs: DataFrame) -> DataFrame:
    """Add Eq. 1 and the totals of each pair's context, feature and category."""
    contexts = pairs.groupBy("category", "context").agg(
        F.sum("frequency").alias("context_frequency"),
        F.sum("support").alias("context_support"),
        F.count("*").alias("pairs"),
    )
    categories = contexts.groupBy("category").agg(
        F.count("*").alias("contexts"),
        F.sum("context_support").alias("category_support"),
        F.sum("pairs").alias("category_pairs"),
    )
    # Summed in a fixed order, so that the same reviews give the same weights to the last digit.
    same_feature = (
        Window.partitionBy("category", "feature")
        .orderBy("context")
        .rowsBetween(Window.unboundedPreceding, Window.unboundedFollowing)
    )
    pmi = F.col("frequency") / F.col("feature_frequency") / F.col("context_frequency")  # Eq. 1
    return (
        pairs.join(contexts, ["category", "context"])
        .join(categories, "category")
        .withColumn("pmi", pmi)
        # Over all the category's contexts: a pair never seen has a PMI of 0.
        .withColumn("mean_pmi", F.sum("pmi").over(same_feature) / F.col("contexts"))
        .withColumn("feature_support", F.sum("support").over(same_feature))
    )


def _weight(settings: FeatureSettings, counts: Column) -> Column:
    error, support = F.col("pmi") - F.col("mean_pmi"), F.col("support")
    if settings.weighting == "paper":
        return F.abs(error)  # Eq. 2
    confidence = support / (support + settings.shrinkage)
    return F.when(counts, error * confidence).otherwise(0.0)


def _is_beyond_chance() -> Column:
    """A binomial test of the context's share of a feature's praise against its share of all praise.

    Chernoff's bound on the tail, exp(-surprise), is held against Bonferroni's threshold.
    """
    inside, total = F.col("support"), F.col("feature_support")
    outside, share = total - inside, F.col("context_support") / F.col("category_support")
    surprise = _deviance(inside, total * share) + _deviance(outside, total * (1 - share))
    return (inside * (1 - share) > MIN_RATIO * outside * share) & (
        surprise > F.log(F.col("category_pairs") / FALSE_ALARMS)
    )


def _deviance(seen: Column, expected: Column) -> Column:
    return F.when(seen > 0, seen * F.log(seen / expected)).otherwise(0.0)
