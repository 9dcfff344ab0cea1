import pytest

from whyrec.jobs.serving.sentences import SentenceChecker
from whyrec.jobs.serving.wording import Claim

PRAISE = [Claim(feature, 1, 5, 6, []) for feature in ("service", "pizza", "thin crust")]


@pytest.mark.parametrize(
    ("sentence", "mean_rating", "claims"),
    [
        ("The pizza is delicious and the service is great.", 3.0, [1, 0]),
        ("Great place with excellent service.", 4.5, [0]),
        ("Great place with excellent service.", 3.0, []),
        ("The pizza is delicious and the patio is lovely.", 4.5, []),
        ("We came for brunch and the service was great.", 4.5, []),
        ("The pizza is delicious and the service is slow.", 4.5, []),
        ("I can't eat here, but the pizza is great.", 4.5, []),
        ("I love this place.", 4.5, []),
    ],
)
def test_a_sentence_passes_only_if_the_reviews_support_all_of_it(sentence, mean_rating, claims):
    checker = SentenceChecker(["brunch", "pizza", "crust", "thin crust"])
    checker.read([sentence])
    assert checker.support(sentence, PRAISE, mean_rating) == claims
