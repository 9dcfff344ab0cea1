"""Which form of each review stands in `reviews`, whatever the order in which files arrive.

The later date wins, then the newer file, then the later record. Where several files hold a
review, `review_forms` keeps each one's form, so that removing a file brings back the next best.
"""

from pyspark.sql import Column, DataFrame, Window, WindowSpec
from pyspark.sql import functions as F

from whyrec.jobs.ingest.changes import Changes, content_hash
from whyrec.jobs.sources.rows import REVIEW
from whyrec.jobs.store import materialise
from whyrec.tables import REVIEW_FORMS, REVIEWS

# Stored forms come before every new record, whose positions start at 0.
IN_REVIEWS, IN_FORMS = -2, -1


def arrivals(parsed: DataFrame) -> DataFrame:
    content = [F.map_entries(name) if name == "context" else name for name in REVIEW]
    return parsed.where(F.col("kind") == "review").select(
        *REVIEW,
        "source_file",
        F.current_timestamp().alias("ingested_at"),
        content_hash(content).alias("content_hash"),
        "position",
    )


def stored(changes: Changes) -> DataFrame:
    reviews = changes.held(REVIEWS).withColumn("position", F.lit(IN_REVIEWS))
    return reviews.unionByName(changes.held(REVIEW_FORMS).withColumn("position", F.lit(IN_FORMS)))


def settle(changes: Changes, new: DataFrame) -> None:
    """Most reviews are met once and only appended: their text is never shuffled."""
    old = stored(changes)
    met = materialise(_met_before(changes, new, old))
    is_disputed = dict(met.groupBy("is_disputed").count().collect())
    single = new.join(met, "review_id", "left_anti") if is_disputed else new
    changes.count(single.select("source_file", F.lit("added")))
    if True in is_disputed:
        forms = new.unionByName(old).join(met.where("is_disputed"), "review_id", "left_semi")
        _settle_disputes(changes, single, materialise(_ranked(changes, forms)))
    elif changes.outcomes:
        changes.append(REVIEWS, single)


def _met_before(changes: Changes, new: DataFrame, old: DataFrame) -> DataFrame:
    """The ids that this run touches and that have other forms; disputed unless held just so."""
    is_old = F.col("position") < 0
    is_dropped = is_old & changes.is_dropped()
    touched = new.select("review_id").union(old.where(is_dropped).select("review_id"))
    forms = new.unionByName(old.join(touched, "review_id", "left_semi"))
    form = F.xxhash64("source_file", "content_hash")
    is_settled = (F.min(form) == F.max(form)) & (F.min("position") == IN_REVIEWS)
    return (
        forms.groupBy("review_id")
        .agg(
            ((F.count("*") > 1) | (F.min("position") < 0)).alias("is_met"),
            (~is_settled | (F.max("position") < 0)).alias("is_disputed"),
        )
        .where("is_met")
    )


def _ranked(changes: Changes, forms: DataFrame) -> DataFrame:
    """Mark each file's own form of a review, and the one that wins."""
    review = Window.partitionBy("review_id")
    file = Window.partitionBy("review_id", "source_file")
    position, latest = F.col("position"), F.desc_nulls_last("reviewed_at")
    counts = (position >= 0) | ~changes.is_dropped()
    is_first_in_file = (
        F.row_number().over(file.orderBy(counts.desc(), latest, position.desc())) == 1
    )
    by_merit = review.orderBy(
        F.desc("is_own"), latest, F.desc("modified_at"), F.desc("source_file")
    )
    # Of the files that agree, the oldest is named, so that one more copy changes nothing.
    by_age = review.orderBy(F.desc("is_best"), "modified_at", "source_file")

    def held(column: str, place: int, among: WindowSpec) -> Column:
        return F.max(F.when(position == place, F.col(column))).over(among)

    return (
        changes.with_age(forms)
        .withColumn("is_own", counts & is_first_in_file)
        .withColumn(
            "is_best",
            F.col("is_own") & (F.col("content_hash") == F.first("content_hash").over(by_merit)),
        )
        .withColumns(
            {
                "is_winner": F.col("is_best") & (F.row_number().over(by_age) == 1),
                "brought_by": F.min(
                    F.when(F.col("is_best") & (position >= 0), F.col("source_file"))
                ).over(review),
                "holders": F.count_if("is_own").over(review),
                "is_in_file": F.bool_or("is_own").over(file),
                "held_hash": held("content_hash", IN_REVIEWS, review),
                "held_file": held("source_file", IN_REVIEWS, review),
                "form_hash": held("content_hash", IN_FORMS, file),
            }
        )
    )


def _settle_disputes(changes: Changes, single: DataFrame, ranked: DataFrame) -> None:
    """Forms are kept before `reviews` changes and dropped after: a crash between loses none."""
    position, hashed = F.col("position"), F.col("content_hash")
    is_new, is_edit = F.col("held_hash").isNull(), hashed != F.col("held_hash")
    is_kept = (F.col("holders") > 1) | F.col("form_hash").isNotNull()
    actions = {
        "keep": F.col("is_own") & is_kept & ~hashed.eqNullSafe(F.col("form_hash")),
        "insert": F.col("is_winner") & is_new,
        "update": F.col("is_winner") & (is_edit | (F.col("source_file") != F.col("held_file"))),
        "delete": (position == IN_REVIEWS) & (F.col("holders") == 0),
        "forget": (position == IN_FORMS) & ~F.col("is_in_file"),
    }
    (needed,) = ranked.agg(
        *(F.bool_or(when).alias(name) for name, when in actions.items())
    ).collect()
    outcome = F.when(actions["insert"], "added").when(actions["update"] & is_edit, "updated")
    credited = F.coalesce("brought_by", "held_file")
    changes.count(ranked.select(credited, outcome.when(actions["delete"], "deleted")))

    winners = ranked.where(actions["insert"] | actions["update"]).select(*single.columns)
    if needed["keep"]:
        changes.merge(REVIEW_FORMS, ranked.where(actions["keep"]), ranked.limit(0))
    if needed["update"] or needed["delete"]:
        changes.merge(REVIEWS, single.union(winners), ranked.where(actions["delete"]))
    elif any(outcome == "added" for _, outcome in changes.outcomes):
        changes.append(REVIEWS, single.union(winners))
    if needed["forget"]:
        changes.merge(REVIEW_FORMS, ranked.limit(0), ranked.where(actions["forget"]))
