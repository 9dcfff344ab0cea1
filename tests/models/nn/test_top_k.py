import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from whyrec.models.nn.top_k import top
from whyrec.models.ranker import best

SHAPES = {"width": st.integers(1, 700), "k": st.integers(1, 12), "seed": st.integers(0, 99)}


def drawn(width, levels, seed):
    """Few levels make many ties. The lowest stands for a reviewed item."""
    scores = torch.randint(levels, (3, width), generator=torch.Generator().manual_seed(seed))
    return scores.float().where(scores > 0, -math.inf)


@pytest.mark.parametrize("levels", [2, 20, 10**6])
@given(**SHAPES)
def test_top_finds_what_topk_finds(levels, width, k, seed):
    scores = drawn(width, levels, seed)
    values, columns = top(scores, k)

    assert values.equal(scores.topk(min(k, width)).values)
    assert values.equal(scores.gather(1, columns))
    assert all(len(set(row)) == len(row) for row in columns.tolist())


@pytest.mark.parametrize("levels", [1, 2, 20, 10**6])
@given(**SHAPES)
def test_the_best_are_finite_and_earlier_places_win_ties(levels, width, k, seed):
    scores = drawn(width, levels, seed)
    expected = [
        [row, place]
        for row, own in enumerate(scores.tolist())
        for place in sorted(range(width), key=own.__getitem__, reverse=True)[:k]
        if own[place] > -math.inf
    ]
    assert torch.stack(best(scores, k), 1).tolist() == expected
