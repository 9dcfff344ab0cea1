"""The gate's rules, on models whose errors are known."""

from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.compute as pc
import pytest
import torch

from tests.support import planted
from whyrec.jobs.promote import gate, wording
from whyrec.jobs.promote.gate import Challenger, Champion, judge, unseen
from whyrec.models.base import Config, Training
from whyrec.models.baselines.bias import Bias, BiasConfig, tuned_biases
from whyrec.models.baselines.popular import Popular
from whyrec.models.data.encoding import part
from whyrec.models.evaluation.evaluator import Evaluator

EXAMPLES = planted.examples(users=600, items=40)
DATA, VALIDATION = planted.dataset(EXAMPLES), part(EXAMPLES, "validation")
EVALUATOR, TRAINED_ON = Evaluator.of(DATA, EXAMPLES), part(EXAMPLES, "train")


class Oracle(Bias):
    """Knows each validation rating, but for a seeded error of a given size."""

    def __init__(self, error, seed=0):
        super().__init__(BiasConfig(), DATA.catalog)
        held_out, generator = DATA.validation, torch.Generator().manual_seed(seed)
        noise = torch.randn(len(held_out), generator=generator)
        self.stars = torch.zeros(len(DATA.catalog.users), len(DATA.catalog.items))
        self.stars[held_out.user, held_out.item] = held_out.rating + error * noise / noise.std()

    def rate(self, batch):
        return self.stars[batch.user, batch.item]


BASELINES = {"bias": tuned_biases(DATA), "popular": Popular.fitted(Config(), DATA, Training())}


def verdict(challenger, champion=None, rows=VALIDATION, seen=TRAINED_ON, spread=None, **baselines):
    defender = champion and Champion(9, champion, unseen(rows, seen, is_by_time=False))
    return judge(Challenger(challenger, spread), defender, BASELINES | baselines, EVALUATOR, rows)


def failures(judgement):
    return [(check.metric, check.rival) for check in judgement.checks if not check.passed]


def test_a_model_equal_to_the_baseline_and_the_champion_passes():
    judgement = verdict(tuned_biases(DATA), tuned_biases(DATA))
    assert [check.rival for check in judgement.checks] == ["bias", "champion"]
    assert judgement.passed


def test_a_model_that_beats_the_baseline_but_not_the_champion_fails():
    assert failures(verdict(Oracle(0.25), Oracle(0.1, seed=1))) == [("rmse", "champion")]


def test_a_tiny_loss_fails_if_it_is_certain():
    assert failures(verdict(Oracle(0.2001), Oracle(0.2))) == [("rmse", "champion")]


def test_a_loss_on_one_user_alone_may_be_chance():
    challenger, first = Oracle(0.2), DATA.validation[:1]
    challenger.stars[first.user, first.item] = first.rating + 1
    (check,) = verdict(challenger, Oracle(0.2)).checks[1:]
    assert check.ours > check.theirs
    assert check.passed


def test_a_model_that_predicts_nothing_fails():
    assert not verdict(Oracle(float("nan"))).passed


def test_a_ranker_is_held_to_the_strongest_baseline():
    rows = VALIDATION.filter(pc.field("rating") >= 3)
    liked = DATA.validation.item[DATA.validation.rating >= 4]
    ranker = Popular(Config(), DATA.catalog)
    ranker.fit(DATA, Training())
    assert verdict(ranker, rows=rows).passed

    seer = Popular(Config(), DATA.catalog)
    seer.reviews.copy_(liked.bincount(minlength=len(seer.reviews)))
    assert failures(verdict(ranker, rows=rows, seer=seer)) == [("ndcg", "seer")]

    ranker.reviews.copy_(-liked.bincount(minlength=len(ranker.reviews)))
    assert failures(verdict(ranker, rows=rows)) == [("ndcg", "popular")]


@pytest.mark.parametrize(("spread", "passes"), [(30, True), (9, True), (5, False)])
def test_lists_that_have_collapsed_onto_few_items_fail(spread, passes):
    judgement = verdict(BASELINES["popular"], spread=spread)
    (check,) = (each for each in judgement.checks if each.metric == "effective_items")
    assert 10 < check.theirs < 18
    assert judgement.passed == passes
    assert ("have collapsed onto" in wording.verdict(judgement, False)) != passes


def test_by_time_a_champion_is_judged_only_on_reviews_later_than_all_it_saw():
    def reviews(*days):
        written = [datetime(2024, 1, day, tzinfo=UTC) for day in days]
        return pa.table({"user_id": days, "item_id": days, "reviewed_at": written})

    test, seen = reviews(3, 5, 7, 9), reviews(1, 3, 6)
    assert unseen(test, seen, is_by_time=True)["user_id"].to_pylist() == [7, 9]
    assert unseen(test, seen, is_by_time=False)["user_id"].to_pylist() == [5, 7, 9]


def test_the_verdict_gives_each_figure_and_calls_a_loss_a_loss():
    challenger, first = Oracle(0.2), DATA.validation[:1]
    challenger.stars[first.user, first.item] = first.rating + 1
    judgement = verdict(challenger, Oracle(0.2))
    bias, champion = judgement.checks
    assert wording.verdict(judgement, True) == (
        f"It passes on {len(VALIDATION)} reviews that no side was fitted or tuned on. "
        f"Its ratings are off by {bias.ours:.3f} stars (RMSE): clearly better than the baseline "
        f"`bias` ({bias.theirs:.3f}), and worse than champion version 9 ({champion.theirs:.3f}) "
        "but within chance."
    )


def test_rows_that_the_champion_trained_on_give_it_no_edge():
    seen, champion = VALIDATION[:200], Oracle(0.2)
    queries = DATA.catalog.examples(seen)
    champion.stars[queries.user, queries.item] = queries.rating

    assert not verdict(Oracle(0.2), champion).passed
    judgement = verdict(Oracle(0.2), champion, seen=seen)
    assert (judgement.passed, judgement.rows) == (True, len(VALIDATION) - 200)


@pytest.mark.parametrize(
    ("rows", "rivals", "words"),
    [
        (200, ["bias", "champion"], "It fails on 200 reviews"),
        (199, ["bias"], "Too few of the reviews are new to the champion"),
        (20, ["bias"], "clearly worse than the baseline `bias`"),
        (19, [], "It passes untested"),
    ],
)
def test_few_rows_show_less_and_the_verdict_says_so(rows, rivals, words):
    judgement = verdict(Oracle(3), Oracle(0.1), rows=VALIDATION[:rows])
    assert [rival for _, rival in failures(judgement)] == rivals
    assert words in wording.verdict(judgement, True)


def test_of_very_many_rows_it_judges_those_of_some_users(monkeypatch):
    monkeypatch.setattr(gate, "MOST_ROWS", len(VALIDATION) // 3 + 1)
    judgement = verdict(Oracle(0.25), Oracle(0.1, seed=1))
    assert judgement.rows == pytest.approx(len(VALIDATION) / 3, rel=0.25)
    assert failures(judgement) == [("rmse", "champion")]
