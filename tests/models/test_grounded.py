from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from random import Random

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tests.support import planted
from whyrec import tables
from whyrec.models import zoo
from whyrec.models.base import Training
from whyrec.models.grounded import tallies, vectors
from whyrec.models.grounded.model import GroundedConfig
from whyrec.models.grounded.ranking import KINSHIP, _History
from whyrec.models.grounded.reviews import Reviews
from whyrec.models.grounded.tallies import Sums, strongest
from whyrec.models.grounded.vectors import embed
from whyrec.models.ranker import Ranker, best

ITEMS = pa.table({"item_id": [f"i{n}" for n in range(24)], "destination": pa.nulls(24)})
PAIRS = st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4)), max_size=30)


def reviews():
    """Users keep to even or to odd items, families choose the first eight, each item has one
    feature of its own, and each user one that they always mention."""
    random, rows = Random(0), []
    for user in range(300):
        for item in random.sample(range(user % 2, 24, 2), 5):
            is_family = random.random() < (0.8 if item < 8 else 0.1)
            own = [f"dish {item}", f"care {user % 3}", "staff", "hotel"]
            rows.append(
                {
                    "review_id": f"r{user}-{item}",
                    "user_id": f"u{user}",
                    "item_id": f"i{item}",
                    "rating": random.choice([4.0, 5.0]),
                    "reviewed_at": datetime(2020, 1, 1, tzinfo=UTC)
                    + timedelta(random.randrange(900)),
                    "context": {"companion": "family" if is_family else "business"},
                    "features": own,
                    "praised": own,
                    "faulted": [],
                    **planted.text(user, item),
                    "split": random.choices(["train", "validation"], [9, 1])[0],
                }
            )
    return pa.Table.from_pylist(rows, tables.EXAMPLES.schema)


REVIEWS = reviews()
DATA = planted.dataset(REVIEWS, weighted=False)


def fit(data=DATA):
    return zoo.fit("grounded", GroundedConfig(dim=8), data, Training())


@pytest.fixture(scope="module")
def model():
    return fit()


def top(model, liked=(), **context):
    rows = [{"user_id": "", "item_id": item, "rating": 5.0} for item in liked]
    history = pa.Table.from_pylist(rows, REVIEWS.schema)
    ((_, scores),) = Ranker(model, ITEMS, context).blocks([""], history)
    return best(scores, 5)[1].tolist()


def test_ranks_for_a_visitor_from_what_they_like(model):
    assert {item % 2 for item in top(model, ["i2", "i10"])} == {0}
    assert {item % 2 for item in top(model, ["i3", "i11"])} == {1}


def test_ranks_for_the_context(model):
    assert max(top(model, companion="family")) < 8 <= min(top(model, companion="business"))


def test_names_what_the_item_has_and_the_user_cares_for_but_no_generic_head(model):
    rows = REVIEWS.filter(pa.compute.field("split") == "validation")
    named = model.top_features(model.catalog.queries(rows))
    for ours, theirs in zip(named, rows["features"].to_pylist(), strict=True):
        assert set(ours[:3]) == set(theirs) - {"hotel"}
        assert "hotel" not in ours


def test_learns_nothing_from_validation_rows(model):
    blind = fit(replace(DATA, validation=DATA.validation[:0]))
    torch.testing.assert_close(blind.state_dict(), model.state_dict())


def test_fits_a_single_rating_without_text():
    row = {**REVIEWS[:1].to_pylist()[0], "split": "train", "reviewed_at": None, "context": {}}
    row |= {name: [] for name in ("features", "praised", "opening", "concepts", "sentence")}
    rows = pa.Table.from_pylist([row], REVIEWS.schema)
    tiny = fit(planted.dataset(rows, weighted=False))

    assert tiny.ratings(tiny.catalog.queries(rows)).tolist() == [row["rating"]]
    assert tiny.top_features(tiny.catalog.queries(rows)) == [[]]
    assert len(top(tiny)) == 5


@given(PAIRS)
def test_sums_count_each_pair(pairs):
    sums, grid = Sums(), torch.arange(6)
    sums.count(*torch.tensor(pairs, dtype=torch.long).view(-1, 2).T)
    counts = Counter(pairs)
    expected = [[counts[left, right] for right in range(6)] for left in range(6)]
    assert sums(grid[:, None], grid)[0].tolist() == expected


@given(PAIRS)
def test_the_strongest_entries_are_each_rows_greatest(pairs):
    row, value = torch.tensor(pairs, dtype=torch.long).view(-1, 2).T
    _, values = strongest(row, value, value.float(), 5, 2)
    own = [sorted((v for r, v in pairs if r == each), reverse=True) for each in range(5)]
    assert values.tolist() == [[*each, 0, 0][:2] for each in own]


def test_embedded_rows_keep_their_cosines():
    matrix = torch.rand(12, 5, generator=torch.Generator().manual_seed(0))
    vectors = embed(*matrix.nonzero().T, matrix.flatten(), 12, dim=8, power=1)
    unit = torch.nn.functional.normalize(matrix)
    torch.testing.assert_close(vectors @ vectors.T, unit @ unit.T, atol=1e-3, rtol=0)


def test_a_refit_learns_only_the_latest_period_anew():
    data, periods = DATA, []
    training = Training(on_step=lambda *_: periods.append(1))
    first = zoo.fit(
        "grounded", GroundedConfig(dim=8, steps=1), replace(data, train=data.train[:-100]), training
    )
    earlier, periods[:] = first.taught, []

    again = zoo.fit("grounded", first.config, data, training, like=first)

    assert len(periods) == 1
    assert len(again.taught) == len(earlier) == 8
    assert list(map(id, again.taught[1:])) == list(map(id, earlier[:-1]))


def test_the_quick_score_is_its_plain_definition(model):
    ranking, reviews = model.ranking, Reviews.of(DATA)
    audience = reviews.audience(reviews[:40])
    history = _History(audience, ranking.now)
    together = ranking.nearness.together(audience, history.recent)
    alike = 2 * together.of(torch.arange(25).expand(40, -1))
    for weight, table in zip(KINSHIP, (ranking.crowd, ranking.text, ranking.label), strict=True):
        usual = table[reviews.item].mean(0)
        alike += weight * (history.taste(table, history.recent) - usual) @ table.T
    reviewed = alike[:, 1:]
    standard = (reviewed - reviewed.mean(1, True)) / reviewed.std(1, correction=0, keepdim=True)

    quick, _, _ = ranking(audience, torch.ones(40, 25, dtype=torch.bool), 5)

    rest = quick[:, 1:] - standard / 2 - ranking.prior[1:]
    assert rest.std(1).max() < 1e-4, "all that is left is the lift of the one city"


@pytest.mark.parametrize("k", [1, 5, 9])
def test_lists_from_candidates_are_those_from_all_items(k):
    """With six candidates, a list of nine must reach beyond them."""
    model = zoo.fit("grounded", GroundedConfig(dim=8, candidates=6), DATA, Training())
    items = ITEMS.append_column("name", pa.array([f"Inn {n % 20}" for n in range(24)]))[2:]
    ranker, users = Ranker(model, items), [f"u{n}" for n in range(60)]
    history = REVIEWS.filter(pc.field("user_id").isin(users))

    for user in users:
        own = history.filter(pc.field("user_id") == user)
        retrieved, whole = (ranker.lists([user], own, k, p) for p in (None, np.ones(22, bool)))
        assert len(retrieved[1]) == k
        assert all(map(torch.equal, retrieved, whole, strict=True))


def test_counting_in_parts_changes_nothing(model, monkeypatch):
    monkeypatch.setattr(vectors, "REVIEWS_AT_ONCE", 400)
    monkeypatch.setattr(tallies, "ROWS_AT_ONCE", 100)
    whole, parts = model.ranking, fit().ranking
    for name in ("text", "following"):
        ours, theirs = (getattr(each, name) @ each.text.T for each in (parts, whole))
        assert torch.allclose(ours, theirs, atol=1e-3)
