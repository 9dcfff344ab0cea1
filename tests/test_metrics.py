from itertools import combinations
from statistics import mean

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from whyrec.models import metrics


def test_rating_errors():
    predicted, actual = torch.tensor([4.0, 2.0]), torch.tensor([5.0, 5.0])
    assert metrics.rmse(predicted, actual) == pytest.approx(5**0.5)
    assert metrics.mae(predicted, actual) == 2


def test_accuracy_counts_shared_features():
    assert metrics.accuracy([["a", "b", "c"], ["a"], []], [["c", "a", "z"], ["b"], ["a"]]) == 2 / 3


@given(st.lists(st.lists(st.sampled_from("abcdefg"), max_size=5), min_size=2, max_size=12))
def test_diversity_from_counts_equals_the_mean_over_all_pairs(lists):
    by_pairs = mean(len({*a} & {*b}) for a, b in combinations(lists, 2))
    assert metrics.diversity(lists) == pytest.approx(by_pairs)


def test_the_gap_tells_a_worse_model_from_an_equal_one():
    noise = torch.randn(3, 500, generator=torch.Generator().manual_seed(1))
    actual = torch.zeros(500)
    equal, worse = (metrics.rmse_gap(ours, noise[0], actual) for ours in (noise[1], 1.3 * noise[2]))
    assert equal.low < 0 < equal.high
    assert 0 < worse.low < worse.estimate < worse.high
