from datetime import UTC, datetime
from random import Random

import pytest

from whyrec.jobs.features.pmi import feature_weights
from whyrec.jobs.runtime.spark_job import spark_schema
from whyrec.settings import FeatureSettings
from whyrec.tables import EXAMPLES

# Positive mentions, worked out on paper:
#             wifi  pool  staff | freq_c
#   business    3     0     1   |   4
#   family      1     3     2   |   6
#   none        0     1     0
#   freq_f      4     4     3
REVIEWS = [
    ({"companion": "business"}, ["wifi", "wifi", "staff"]),
    ({"companion": "business"}, ["wifi"]),
    ({"companion": "family"}, ["pool", "staff", "wifi"]),
    ({"companion": "family"}, ["pool", "staff"]),
    ({"companion": "family"}, ["pool"]),
    ({"companion": "solo"}, []),
    ({}, ["pool"]),
]
PMI = {
    ("business", "wifi"): 3 / 16,
    ("business", "staff"): 1 / 12,
    ("family", "wifi"): 1 / 24,
    ("family", "pool"): 1 / 8,
    ("family", "staff"): 1 / 9,
}
# Means over the two contexts with any praise: wifi 11/96, pool 1/16, staff 7/72.


def weigh(spark, reviews, **settings):
    rows = [
        dict(zip(["context", "praised", "user_id", "reviewed_at"], review, strict=False))
        | {"review_id": str(number)}
        for number, review in enumerate(reviews)
    ]
    frame = spark.createDataFrame(rows, spark_schema(EXAMPLES))
    names = spark.createDataFrame([("lenox", True)], ["feature", "is_name"])
    weights = feature_weights(frame, names, FeatureSettings(**settings))
    return {(row.context, row.feature): row for row in weights.collect()}


def column(weights, name):
    return {pair: row[name] for pair, row in weights.items()}


def test_the_papers_weights_equal_the_worked_example(spark):
    weights = weigh(spark, REVIEWS, weighting="paper")

    assert column(weights, "pmi") == pytest.approx(PMI)
    assert list(map(column(weights, "frequency").get, PMI)) == [3, 1, 1, 3, 2]
    expected = [7 / 96, 1 / 72, 7 / 96, 1 / 16, 1 / 72]
    assert list(map(column(weights, "weight").get, PMI)) == pytest.approx(expected)
    # As printed, Eq. 2 puts first the feature that families avoid.
    assert list(map(column(weights, "rank").get, PMI)) == [1, 2, 1, 2, 3]


def test_the_default_weights_equal_the_worked_example(spark):
    supported = weigh(spark, REVIEWS, min_support=2, shrinkage=2)
    unsupported = weigh(spark, REVIEWS, min_support=1, shrinkage=2)

    assert column(supported, "pmi") == pytest.approx(PMI)
    expected = [7 / 96 * 2 / 4, 0, 0, 1 / 16 * 3 / 5, 1 / 72 * 2 / 4]
    assert list(map(column(supported, "weight").get, PMI)) == pytest.approx(expected)
    assert list(map(column(supported, "rank").get, PMI)) == [1, 2, 3, 1, 2]
    assert unsupported["family", "wifi"].weight == pytest.approx(-7 / 96 / 3)


def test_planted_features_are_distinctive_and_chance_ones_are_not(spark):
    random, planted = Random(0), {"business": "desk", "family": "crib", "couples": "spa"}
    reviews = []
    for _ in range(1500):
        companion, day = random.choice(list(planted)), random.choice("MTWXFSU")
        praised = [f"noise {int(random.paretovariate(0.6))}" for _ in range(3)]
        praised += [
            f for c, f in planted.items() if random.random() < (0.3 if c == companion else 0.03)
        ]
        reviews.append(({"companion": companion, "day_of_week": day}, praised))

    sitting = ({"day_of_week": "T"}, ["engineering"], "prolific", datetime(2024, 1, 2, tzinfo=UTC))

    weights = weigh(spark, reviews + [sitting] * 20 + [({"companion": "family"}, ["lenox"])] * 200)

    assert {pair for pair, row in weights.items() if row.is_distinctive} == set(planted.items())
    assert [weights[pair].rank for pair in planted.items()] == [1, 1, 1]
