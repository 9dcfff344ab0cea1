"""The gate's rules, on models whose errors are known."""

import pyarrow.compute as pc
import pytest
import torch

from tests.support import planted
from whyrec.jobs.promote.gate import Champion, binding_margins, judge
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


def verdict(challenger, champion=None, margins=None, rows=VALIDATION, trained_on=TRAINED_ON):
    defender = champion and Champion(9, champion, trained_on, margins or {})
    return judge(challenger, defender, DATA, EVALUATOR, rows)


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


def test_a_ranker_is_held_to_popularity():
    rows = VALIDATION.filter(pc.field("rating") >= 3)
    liked = DATA.validation.item[DATA.validation.rating >= 4]
    ranker = Popular(Config(), DATA.catalog)
    ranker.fit(DATA, Training())
    assert verdict(ranker, rows=rows).passed

    ranker.reviews.copy_(-liked.bincount(minlength=len(ranker.reviews)))
    assert failures(verdict(ranker, rows=rows)) == [("ndcg", "popular")]


def nights_survived(with_ratchet):
    champion, margins = Oracle(0.2), {1: verdict(Oracle(0.2)).margins}
    for night in range(1, 20):
        challenger = Oracle(0.2 + 0.003 * night, seed=night)
        judgement = verdict(challenger, champion, margins if with_ratchet else {})
        if not judgement.passed:
            return night, failures(judgement)
        champion, margins[night + 1] = challenger, judgement.margins
    return None


def test_a_chain_of_losses_too_small_to_show_is_stopped():
    assert nights_survived(with_ratchet=False) is None
    night, failed = nights_survived(with_ratchet=True)
    assert 2 < night < 10
    assert failed == [("rmse", "best")]


def test_a_margin_that_is_out_of_reach_does_not_protect_a_clearly_worse_champion():
    margins = {1: verdict(Oracle(0.01)).margins}
    assert not verdict(Oracle(0.3), Oracle(0.3), margins).passed
    assert verdict(Oracle(0.2), Oracle(0.3), margins).passed


def test_a_clear_win_frees_later_challengers_from_older_margins():
    first, win, tie = (
        verdict(Oracle(a), Oracle(b)) for a, b in [(0.01, 1), (0.2, 0.3), (0.2, 0.2)]
    )

    def passes_after(latest):
        line = [(2, latest.margins, latest.checks), (1, first.margins, first.checks)]
        return verdict(Oracle(0.2), Oracle(0.2), binding_margins(line)).passed

    assert passes_after(win)
    assert not passes_after(tie)


def test_rows_that_the_champion_trained_on_give_it_no_edge():
    seen, champion = VALIDATION[:200], Oracle(0.2)
    queries = DATA.catalog.examples(seen)
    champion.stars[queries.user, queries.item] = queries.rating

    assert not verdict(Oracle(0.2), champion).passed
    judgement = verdict(Oracle(0.2), champion, trained_on=seen)
    assert (judgement.passed, judgement.rows) == (True, len(VALIDATION) - 200)


@pytest.mark.parametrize(
    ("rows", "rivals", "words"),
    [
        (200, ["bias", "champion"], "Measured on 200 validation rows."),
        (199, ["bias"], "Under 200 rows only the baselines apply."),
        (20, ["bias"], "clearly worse than that of bias"),
        (19, [], "Nothing can show it worse on 19 validation rows."),
    ],
)
def test_few_rows_show_less_and_the_verdict_says_so(rows, rivals, words):
    judgement = verdict(Oracle(3), Oracle(0.1), rows=VALIDATION[:rows])
    assert [rival for _, rival in failures(judgement)] == rivals
    assert words in judgement.reason
    assert bool(judgement.margins) == (rows >= 200)
