"""Which form of each review stands in `reviews`, whatever the order in which files arrive.

The later date wins, then the newer file, then the later record. Where several files hold a
review, `review_forms` keeps each one's form, so that removing a file brings back the next best.
"""

from datetime import UTC, datetime

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from whyrec.jobs.ingest import identities
from whyrec.jobs.ingest.changes import Changes, content_hash
from whyrec.jobs.ingest.parsing.rows import IDENTITY, REVIEW
from whyrec.jobs.runtime.spark_job import materialise
from whyrec.tables import REVIEW_FORMS, REVIEWS

# Stored forms come before every new record, whose positions start at 0.
IN_REVIEWS, IN_FORMS = -2, -1


def arrivals(parsed: DataFrame) -> DataFrame:
    return parsed.where(F.col("kind") == "review").select(
        *REVIEW, *IDENTITY, "source_file", F.lit(datetime.now(UTC)).alias("ingested_at"), "position"
    )


def stored(changes: Changes) -> DataFrame:
    reviews = changes.held(REVIEWS).withColumn("position", F.lit(IN_REVIEWS))
    return reviews.unionByName(changes.held(REVIEW_FORMS).withColumn("position", F.lit(IN_FORMS)))


def settle(changes: Changes, new: DataFrame, has_former_ids: bool) -> DataFrame:
    """Plan the writes, and return the id and the file of each new record.

    Most reviews are met once and only appended: their text is never shuffled.
    """
    old = stored(changes).withColumns(dict.fromkeys(IDENTITY, F.lit(None).cast("string")))
    if has_former_ids and changes.has_rows(REVIEWS):
        new = identities.with_former_ids(new, old)
    # Two ids that share a key merely count as a dispute.
    new, old = (rows.withColumn("key", identities.key()) for rows in (_hashed(new), old))
    met = materialise(_met_before(changes, new, old))
    ((repeats, disputes),) = met.agg(F.count("*"), F.count_if("is_disputed")).collect()
    single = new.join(met, "key", "left_anti") if repeats else new
    changes.count(single.select("source_file", F.lit("added")))
    if not disputes:
        if changes.outcomes:
            changes.append(REVIEWS, single)
        return new.select(*REVIEW_FORMS.key)
    disputed = met.where("is_disputed")
    forms = identities.told_apart(new.unionByName(old).join(disputed, "key", "left_semi"))
    plan = materialise(_planned(_ranked(changes, _hashed(forms))))
    _carry_out(changes, single, plan)
    undisputed = new.join(disputed, "key", "left_anti").select(*REVIEW_FORMS.key)
    return undisputed.union(plan.where(F.col("position") >= 0).select(*REVIEW_FORMS.key))


def _hashed(forms: DataFrame) -> DataFrame:
    return forms.withColumn("content_hash", content_hash(REVIEWS, REVIEW))


def _met_before(changes: Changes, new: DataFrame, old: DataFrame) -> DataFrame:
    """The reviews of this run that have other forms; disputed unless they are held just so."""
    touched = new.select("key").union(old.where(changes.is_dropped()).select("key"))
    forms = new.unionByName(old.join(touched, "key", "left_semi"))
    form = F.xxhash64("source_file", "content_hash")
    first, last = F.min("position"), F.max("position")
    is_met = (F.count("*") > 1) | (first < 0)
    is_settled = (F.min(form) == F.max(form)) & (first == IN_REVIEWS) & (last >= 0)
    verdicts = forms.groupBy("key").agg(is_met.alias("is_met"), (~is_settled).alias("is_disputed"))
    return verdicts.where("is_met")


def _ranked(changes: Changes, forms: DataFrame) -> DataFrame:
    """Mark each file's own form of a review, those that agree with the best, and the winner."""
    review, file = Window.partitionBy("review_id"), Window.partitionBy(*REVIEW_FORMS.key)
    position, content, latest = F.col("position"), F.col("content_hash"), F.desc("reviewed_at")
    counts = (position >= 0) | ~(changes.is_dropped() | F.col("is_stale"))
    in_file = file.orderBy(counts.desc(), latest, position.desc())
    by_merit = review.orderBy(
        F.desc("is_own"), latest, F.desc("modified_at"), F.desc("source_file")
    )
    # Of the files that agree, the oldest is named, so that one more copy changes nothing.
    by_age = review.orderBy(F.desc("is_best"), "modified_at", "source_file")
    return (
        changes.with_age(forms)
        .repartition("review_id")
        .withColumn("is_own", counts & (F.row_number().over(in_file) == 1))
        .withColumn("is_best", F.col("is_own") & (content == F.first(content).over(by_merit)))
        .withColumn("is_winner", F.col("is_best") & (F.row_number().over(by_age) == 1))
    )


def _planned(ranked: DataFrame) -> DataFrame:
    """Add what each form does to `reviews` and `review_forms`, and the file it is counted for."""
    review, file = Window.partitionBy("review_id"), Window.partitionBy(*REVIEW_FORMS.key)
    position, content, source = map(F.col, ("position", "content_hash", "source_file"))
    held_hash = F.max(F.when(position == IN_REVIEWS, content)).over(review)
    held_file = F.max(F.when(position == IN_REVIEWS, source)).over(review)
    kept_hash = F.max(F.when(position == IN_FORMS, content)).over(file)
    brought_by = F.min(F.when(F.col("is_best") & (position >= 0), source)).over(review)
    is_own, is_winner, holders = (
        F.col("is_own"),
        F.col("is_winner"),
        F.count_if("is_own").over(review),
    )
    to_reviews = (
        F.when(is_winner & held_hash.isNull(), "added")
        .when(is_winner & (held_hash != content), "updated")
        .when(is_winner & (held_file != source), "moved")
        .when((position == IN_REVIEWS) & (holders == 0), "deleted")
    )
    to_forms = (
        F.when(is_own & kept_hash.isNull() & (holders > 1), "added")
        .when(is_own & (kept_hash != content), "updated")
        .when((position == IN_FORMS) & ~F.bool_or(is_own).over(file), "deleted")
    )
    return ranked.withColumns(
        {"to_reviews": to_reviews, "to_forms": to_forms, "file": F.coalesce(brought_by, held_file)}
    )


def _carry_out(changes: Changes, single: DataFrame, plan: DataFrame) -> None:
    """Forms are kept before `reviews` changes and dropped after: a crash between loses none."""
    changes.count(plan.select("file", "to_reviews"))
    to_reviews = {outcome for _, outcome in changes.outcomes}
    to_forms = {outcome for (outcome,) in plan.select("to_forms").distinct().collect()}

    kept = plan.where(F.col("to_forms") != "deleted")
    if "updated" in to_forms:
        changes.merge(REVIEW_FORMS, kept)
    elif "added" in to_forms:
        changes.append(REVIEW_FORMS, kept)

    winners = single.union(plan.where(F.col("to_reviews") != "deleted").select(*single.columns))
    if to_reviews & {"updated", "moved", "deleted"}:
        changes.merge(REVIEWS, winners, gone=plan.where(F.col("to_reviews") == "deleted"))
    elif "added" in to_reviews:
        changes.append(REVIEWS, winners)

    if "deleted" in to_forms:
        changes.delete(REVIEW_FORMS, plan.where(F.col("to_forms") == "deleted"))
