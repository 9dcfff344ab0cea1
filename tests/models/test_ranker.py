"""The rules that make a model's scores into a list worth shipping."""

import pyarrow as pa
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tests.support import planted
from whyrec.models.baselines.bias import Bias, BiasConfig
from whyrec.models.data.chains import chains
from whyrec.models.ranker import Ranker

EXAMPLES = planted.examples()
CATALOG = planted.dataset(EXAMPLES).catalog
STARS = st.lists(st.sampled_from([1.0, 2.5, 3.0, 4.0, 5.0]), min_size=20, max_size=20)
BRANDS = st.lists(st.sampled_from("abcdefg"), min_size=16, max_size=16).map(
    lambda some: [*some, *"wxyz"]
)


def ranker(stars, brands):
    """Of a model by which user 1 gives two stars fewer than the others."""
    model = Bias(BiasConfig(), CATALOG)
    model.mean.fill_(3.5)
    model.user[1], model.item[1:] = -2, torch.tensor(stars) - 3.5
    items = {"item_id": CATALOG.items.names, "name": brands, "destination": pa.nulls(20)}
    return Ranker(model, pa.table(items))


@given(STARS, BRANDS, st.integers(1, 8))
def test_a_list_is_the_best_of_each_chain_that_would_not_disappoint(stars, brands, k):
    def expected(least):
        pleasing = (n for n in sorted(range(20), key=lambda n: -stars[n]) if stars[n] >= least)
        best_branches = {}
        for place in pleasing:
            best_branches.setdefault(brands[place], place)
        return [*best_branches.values()][:k]

    tenth = sorted(stars)[-3]
    harsh, usual = CATALOG.users.names[:2]
    owner, place, _ = ranker(stars, brands).lists([harsh, usual], EXAMPLES[:0], k)
    assert [place[owner == row].tolist() for row in (0, 1)] == [
        expected(tenth),
        expected(min(tenth, 3)),
    ]


@pytest.mark.parametrize(
    ("first", "second", "are_one"),
    [
        (("Portillo's", "Skokie"), ("PORTILLO’S", "Chicago"), True),
        (("Oka - River North", "Chicago"), ("The Oka (Loop)", "Chicago"), True),
        (("Hilton Portland", "Portland, OR"), ("Hilton Rome", "Rome"), True),
        (("Hotel Paris", "Paris"), ("Hotel Rome", "Rome"), False),
        (("Fender - Strap", None), ("Fender - Picks", None), False),
        (("Oka Sushi", "Chicago"), ("Oka", "Chicago"), False),
        ((None, "Oslo"), (None, "Oslo"), False),
        (("...", None), ("!", None), False),
    ],
)
def test_which_names_are_one_chain(first, second, are_one):
    names, cities = zip(first, second, strict=True)
    assert chains(pa.table({"name": names, "destination": cities})) == [0, 0 if are_one else 1]


def test_in_a_chains_own_reviews_each_branch_stands_alone():
    items = pa.table({"name": [f"Oka - {n}" for n in range(5)], "destination": ["Oslo"] * 5})
    assert chains(items) == [0, 1, 2, 3, 4]
