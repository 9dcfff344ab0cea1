"""The baselines beside their equations, and on signals that biases cannot hold."""

from dataclasses import replace
from itertools import product
from random import Random

import pyarrow as pa
import pytest
import torch

from tests.support import planted
from whyrec.models import zoo
from whyrec.models.base import Training
from whyrec.models.baselines.bias import BiasConfig, _descend
from whyrec.models.baselines.efm import _attention, _quality
from whyrec.models.data.dataset import Audience
from whyrec.models.evaluation.metrics import rmse
from whyrec.models.training.als import Cells

DATA = planted.dataset(planted.cliques())


def fit(name, data=DATA, seed=0, **settings):
    config = zoo.model_type(name).config_type(**settings)
    return zoo.fit(name, config, data, Training(seed=seed, device="cpu"))


def rewritten(change, rows):
    changed = [row | change(row) for row in rows.to_pylist()]
    return planted.dataset(pa.Table.from_pylist(changed, rows.schema))


def error(model, data):
    return rmse(model.ratings(data.validation), data.validation.rating)


def sign(name):
    return Random(name).choice([-1, 1])


def audience(reviews):
    """One user, with these pairs of an item and its stars."""
    item, stars = torch.tensor(reviews, dtype=torch.long).view(-1, 2).T
    return Audience(torch.zeros(1).long(), None, 0 * item, item, stars.float(), stars.float())


TASTES = rewritten(
    lambda row: {"rating": 3 + sign(row["user_id"]) * sign(row["item_id"])}, planted.examples(300)
)


@pytest.mark.parametrize("biases", [True, False])
@pytest.mark.parametrize("name", ["pmf", "nmf", "svdpp", "efm", "afm", "nfm", "ain"])
def test_learns_tastes_that_biases_cannot(name, biases):
    assert error(fit(name, TASTES, biases=biases), TASTES) < 0.7 * error(
        fit("bias", TASTES), TASTES
    )


@pytest.mark.parametrize("name", ["afm", "nfm", "ain"])
def test_learns_which_items_suit_a_context(name):
    def suited(row):
        is_family = dict(row["context"])["companion"] == "family"
        return {"rating": 3 + sign(row["item_id"]) * (1 if is_family else -1)}

    data = rewritten(suited, planted.examples())
    assert error(fit(name, data), data) < 0.5 * error(fit("bias", data), data)


def test_svdpp_knows_a_taste_from_which_items_were_rated():
    """Users keep to odd or even items, and only a few have rated the one that divides them."""

    def divisive(row):
        user, item = int(row["user_id"][1:]), int(row["item_id"][1:])
        if item == 0:
            split = "train" if user < 100 else "validation"
            return {"rating": 3 + (-1) ** user * 2, "split": split}
        return {"item_id": f"i{item}-{user % 2}", "rating": 3.0, "split": "train"}

    data = rewritten(divisive, planted.examples(300, 10))
    assert error(fit("svdpp", data), data) < 0.6 * error(fit("pmf", data), data)


def test_nmf_has_no_negative_factor():
    model = fit("nmf", TASTES)
    assert min(model.user.min(), model.item.min()) == 0


@pytest.mark.parametrize("seed", range(3))
def test_the_solver_reaches_each_rows_ridge_regression(seed):
    torch.manual_seed(seed)
    rows, columns, values = torch.randint(1, 6, [60]), torch.randint(9, [60]), torch.randn(60)
    fixed, pull, x = torch.randn(9, 4), torch.randn(6, 4), torch.zeros(6, 4)
    penalty = torch.eye(4) + fixed[:2].T @ fixed[:2]
    cells = Cells.of(rows, columns, values, (6, 9))  # some are repeated, and row 0 has none
    for _ in range(50):
        x = cells.solve(x, fixed, penalty, pull)
    for row in range(6):
        q, r = fixed[columns[rows == row]], values[rows == row]
        exact = torch.linalg.solve(q.T @ q + penalty, q.T @ r + pull[row])
        torch.testing.assert_close(x[row], exact, atol=1e-3, rtol=0)


def test_the_walk_through_dampings_finds_the_best_pair():
    choices = BiasConfig().dampings
    for best in product(choices, repeat=2):
        assert _descend(choices, lambda p, b=best: abs(p[0] - b[0]) + abs(p[1] - b[1])) == best


def test_efm_scores_attention_and_quality_as_its_paper_does():
    said = [("u0", "i0", 1), ("u0", "i1", -1), ("u1", "i0", 1), ("u1", "i2", 0)]
    rows = planted.examples(1)[:4]
    changes = iter(
        {"user_id": user, "item_id": item, "split": "train", "features": ["pool"]}
        | {"praised": ["pool"] * (polarity > 0), "faulted": ["pool"] * (polarity < 0)}
        for user, item, polarity in said
    )
    data = rewritten(lambda _: next(changes), rows)
    assert _attention(data).rows.values().tolist() == pytest.approx([4.0464] * 2, abs=1e-4)
    assert _quality(data).rows.values().tolist() == pytest.approx([4.5232, 2.0758, 3], abs=1e-4)


def test_efm_does_not_name_what_an_item_is_faulted_for():
    def verdict(row):
        good, bad = ["pool", "spa"][:: sign(row["item_id"])]
        return {"features": [good, bad], "praised": [good], "faulted": [bad]}

    data = rewritten(verdict, planted.examples())
    named = fit("efm", data, feature_weight=1.0).top_features(data.validation)
    items = data.catalog.items.decode(data.validation.item.tolist())
    assert [names[0] for names in named] == [["pool", "spa"][:: sign(i)][0] for i in items]


@pytest.mark.parametrize("min_rating", [0.0, 3.0])
def test_ease_is_a_ridge_regression_of_each_item_on_the_others(min_rating):
    model, train = fit("ease", penalty=7.0, min_rating=min_rating), DATA.train
    x = torch.zeros(len(DATA.catalog.users), len(DATA.catalog.items))
    x[train.user, train.item] = (train.rating >= min_rating).float()
    scores = model.affinity(audience([(1, 5), (1, 4), (7, 2)]), None)[0]
    for item in range(x.shape[1]):
        others = x.index_fill(1, torch.tensor(item), 0)
        b = torch.linalg.solve(others.T @ others + 7 * torch.eye(x.shape[1]), others.T @ x[:, item])
        torch.testing.assert_close(scores[item], b[1] + b[7] * (min_rating <= 2))


def test_ease_holds_few_weights_and_falls_back_on_popularity():
    model = fit("ease", max_items=10, neighbours=3)
    assert model.weights.shape == (10, 3)
    for history in ([], [(1 + int(model.reviews[1:].argmin()), 5)]):
        order = model.affinity(audience(history), None)[0].argsort(stable=True)
        assert order.equal(model.reviews.argsort(stable=True))


def test_rand_draws_evenly_from_the_contexts_own_features():
    own = {"companion": {"family": [*planted.ASIDES, "pool"]}}
    data = replace(DATA, catalog=replace(DATA.catalog, ranked=own))
    family = replace(
        data.train, context=data.catalog.context({"companion": "family"}).repeat(len(data.train), 1)
    )
    weights = fit("rand", data).weigh_features(family)
    drawn = weights.topk(5).indices.flatten().bincount(minlength=weights.shape[1]) / len(family)
    shares = drawn[data.catalog.features.encode(own["companion"]["family"])]
    assert shares.tolist() == pytest.approx([0.5] * 10, abs=0.06)
    assert not weights.equal(fit("rand", data, seed=1).weigh_features(family))


def test_the_papers_pop_keeps_to_weighted_features():
    weighted = set(planted.COMMON).union(*planted.INTERESTS.values())
    for weighted_only in (True, False):
        lists = fit("pop", weighted_only=weighted_only).top_features(DATA.validation)
        assert (set().union(*lists) <= weighted) == weighted_only
