import pytest

from whyrec.jobs.serving.sentences import SentenceChecker
from whyrec.jobs.shared.claim import Claim
from whyrec.models.data.dataset import Ids, Vocabulary
from whyrec.models.data.tokens import RESERVED

CONCEPTS = ["brunch", "pizzas", "crust", "thin crust"]
TOKENS = Ids([*RESERVED, *CONCEPTS, "service", "philly", "not", "great"])
VOCABULARY = Vocabulary(TOKENS, len(CONCEPTS), {"philly": "Philly", "i": "I"})
PRAISE = [Claim(feature, 1, 5, 6) for feature in ("service", "pizza", "thin crust")]


@pytest.mark.parametrize(
    ("sentence", "mean_rating", "claims"),
    [
        ("The pizza is delicious and the service is great.", 3.6, [1, 0]),
        ("The pizza is delicious and the service is great.", 1.8, []),
        ("The pizza is great, I cannot recommend it.", 4.5, []),
        ("I used to love the pizza here until they closed.", 4.5, []),
        ("The pizza is the best in Philly.", 4.5, []),
        ("Great pizza for 5 dollars.", 4.5, []),
        ("Great place with excellent service.", 4.5, [0]),
        ("Great place with excellent service.", 3.6, []),
        ("The pizza is delicious and the patio is lovely.", 4.5, []),
        ("We came for brunch and the service was great.", 4.5, []),
        ("The pizza is delicious and the service is slow.", 4.5, []),
        ("I can't eat here, but the pizza is great.", 4.5, []),
        ("This is the best pizza in the area.", 4.5, []),
        ("My wife loved the pizza.", 4.5, []),
        ("I love this place.", 4.5, []),
    ],
)
def test_a_sentence_passes_only_if_the_reviews_support_all_of_it(sentence, mean_rating, claims):
    checker = SentenceChecker(VOCABULARY)
    checker.read([sentence])
    assert checker.support(sentence, PRAISE, mean_rating) == claims


def test_steering_favours_what_is_praised_and_bars_what_cannot_pass():
    [steering] = SentenceChecker(VOCABULARY).steering(PRAISE).tokens
    favoured, barred = (
        TOKENS.decode(each.nonzero()[:, 0]) for each in (steering > 0, steering < 0)
    )
    assert favoured == ["pizzas", "thin crust", "service"]
    assert barred == ["brunch", "crust", "philly", "not"]


def test_topics_are_the_claims_that_a_sentence_could_name_and_pass():
    claims = [
        Claim("service", 1, 9, 9, "service", salience=1.0),
        Claim("pizza", 1, 5, 6, "pizzas", salience=3.0),
        Claim("philly pizza", 1, 5, 6, "Philly pizzas", salience=9.0),
        Claim("brunch pizza", 1, 5, 6, "brunch pizzas", salience=9.0),
        Claim("patio", 1, 5, 6, "patio", salience=2.0),
    ]
    [topics] = SentenceChecker(VOCABULARY).steering(claims).topics.tolist()
    assert list(filter(None, map(TOKENS.decode, topics))) == [["pizzas"], ["service"]]
