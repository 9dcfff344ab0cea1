import math
from itertools import combinations

import numpy as np
import pyarrow as pa
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from whyrec.models.evaluation import metrics
from whyrec.models.evaluation.bootstrap import Measurement, mean

USERS = [f"u{n}" for n in range(2000)]


def spread(measurement):
    return measurement.values[1:].std()


def test_rating_errors():
    assert metrics.rmse(torch.tensor([4.0, 2.0]), torch.tensor([5.0, 5.0])) == pytest.approx(5**0.5)
    found = metrics.rating_errors(np.array([-1.0, 3.0]), USERS[:2])
    assert (found["rmse"].estimate, found["mae"].estimate) == pytest.approx((5**0.5, 2))


def test_ranking_quality_equals_a_worked_example():
    rows = [
        ("ann", "a", 5, 1, [*"ac"]),
        ("ann", "a", 4, 1, [*"ac"]),  # the same item in another context counts once
        ("ann", "b", 4, 1, [*"ac"]),
        ("ann", "c", 3, 1, [*"ac"]),
        ("bob", "a", 4, 12, [*"xya"]),
        ("cat", "z", 5, 0, [*"abc"]),
        ("dan", "a", 1, 3, [*"a"]),  # nothing to find
    ]
    names = ("user_id", "item_id", "rating", "earlier_reviews", "list")
    table = pa.Table.from_pylist([dict(zip(names, r, strict=True), among=None) for r in rows])
    found = {name: each.estimate for name, each in metrics.ranking_quality(table).items()}
    ann = 1 / (1 + 1 / math.log2(3))
    by_kind = {"ndcg_one_review": ann, "ndcg_many_reviews": 1 / 2, "ndcg_no_review": 0}
    assert found == pytest.approx({"ndcg": (ann + 1 / 2) / 3, "recall": 1.5 / 3, **by_kind})


def test_variety_equals_a_worked_example():
    found = metrics.variety([[*"ab"], [*"ab"], [*"ba"], [*"ac"]], offered=10)
    assert {name: each.estimate for name, each in found.items()} == pytest.approx(
        {"coverage": 0.3, "distinct_lists": 3, "top_item_share": 1, "effective_items": 64 / 26}
    )


def test_accuracy_counts_shared_features():
    named, mentioned = [["a", "b", "c"], ["a"], []], [["c", "a", "z"], ["b"], ["a"]]
    assert metrics.feature_quality(named, mentioned, USERS[:3])["acc"].estimate == 2 / 3


def diversity(lists):
    return metrics.feature_quality(lists, lists, USERS[: len(lists)])["div"]


@given(st.lists(st.lists(st.sampled_from("abcdefg"), max_size=5), min_size=2, max_size=12))
def test_diversity_from_counts_equals_the_mean_over_all_pairs(lists):
    by_pairs = np.mean([len({*a} & {*b}) for a, b in combinations(lists, 2)])
    assert diversity(lists).estimate == pytest.approx(by_pairs, abs=1e-9)


def test_diversitys_draws_spread_as_fresh_samples_do():
    random = np.random.default_rng(0)
    found = [diversity(random.geometric(0.3, (300, 3)).tolist()) for _ in range(100)]
    fresh = np.std([each.estimate for each in found])
    assert np.mean([spread(each) for each in found]) == pytest.approx(fresh, rel=0.2)


def test_intervals_cover_the_truth_though_a_users_rows_are_alike():
    random, users = np.random.default_rng(0), USERS[:300] * 5
    intervals = [mean(np.tile(random.normal(size=300), 5), users).interval for _ in range(300)]
    assert 0.91 < np.mean([low < 0 < high for low, high in intervals]) < 0.98


def test_a_paired_gap_shows_what_the_intervals_hide():
    shared, *noise = np.random.default_rng(1).normal(size=(4, len(USERS)))
    first, equal, better = (
        mean(shared + 0.1 * own + lead, USERS)
        for own, lead in zip(noise, (0, 0, 0.02), strict=True)
    )
    assert better.interval[0] < first.interval[1]
    assert (better - first).p_value < 0.01
    assert (equal - first).p_value > 0.05
    assert (first - first).p_value == 1


def test_draws_follow_the_users_and_not_the_order_of_rows():
    values = np.random.default_rng(0).normal(size=len(USERS))
    assert mean(values, USERS).values == pytest.approx(mean(values[::-1], USERS[::-1]).values)


def test_repeating_a_split_does_not_narrow_its_interval():
    one = mean(np.random.default_rng(0).normal(size=len(USERS)), USERS)
    assert spread(Measurement.mean([one] * 5)) == pytest.approx(spread(one))


def test_a_point_has_no_interval_and_no_test():
    gap = Measurement.point(0.5, 9) - Measurement.point(0.25, 9)
    assert gap.estimate == 0.25
    assert np.isnan([*gap.interval, gap.p_value]).all()
