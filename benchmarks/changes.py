"""The share of items with a change, on the real dates and with each item's dates shuffled.

Usage: python -m benchmarks.changes DATASET, after `whyrec extract`.
"""

import sys

import numpy as np
from pyspark.sql import functions as F

from whyrec.dates import today
from whyrec.jobs.profiles.build import item_profiles
from whyrec.jobs.runtime.spark_job import SparkJob
from whyrec.jobs.shared.inputs import current_reviews, input_versions, read_inputs
from whyrec.settings import load


def shuffled(reviews):
    dates = (
        reviews.select("review_id", "item_id", "reviewed_at").toPandas().sort_values("review_id")
    )
    mixed = dates.groupby("item_id").reviewed_at.transform(np.random.default_rng(0).permutation)
    dates = reviews.sparkSession.createDataFrame(dates.assign(reviewed_at=mixed))
    return reviews.drop("reviewed_at", "item_id").join(dates, "review_id")


def main(dataset):
    job = SparkJob(load(dataset))
    reviews, items, documents, mentions = read_inputs(job, input_versions(job))
    reviews = current_reviews(reviews, items, today())
    nothing = reviews.select("item_id").limit(0)
    for name, rows in {"real": reviews, "shuffled": shuffled(reviews)}.items():
        profiles = item_profiles(rows, items, documents, mentions, nothing)
        found = [row[0] for row in profiles.select(F.col("changes.explanation")).collect()]
        print(f"{name} dates: {sum(map(bool, found))} of {len(found)} items have a change")
        print(*[f"  {each[0]}" for each in found if each][:8], sep="\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
