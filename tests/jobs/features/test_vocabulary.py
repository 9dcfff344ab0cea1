import pytest

from whyrec.jobs.features.vocabulary import vocabulary
from whyrec.jobs.text.sentences import tokens
from whyrec.settings import VocabularySettings

REVIEWS = [
    ("The hotel is well located, the Front  Desk kind.", {"Front  Desk": "front desk"}),
    ("The hotel has a front desk and towels.", {"hotel": "hotel", "towels": "towel"}),
    ("The hotel desk is in front, well located.", {"located": "location"}),
    ("Towels, towels and a sauna.", {"sauna": "sauna"}),
]


@pytest.fixture(scope="module")
def build(spark):
    documents = spark.createDataFrame(
        [(str(i), tokens(text)) for i, (text, _) in enumerate(REVIEWS)],
        "review_id string, tokens array<string>",
    ).localCheckpoint()
    mentions = spark.createDataFrame(
        [(str(i), *named) for i, (_, found) in enumerate(REVIEWS) for named in found.items()],
        "review_id string, phrase string, feature string",
    ).localCheckpoint()

    def build(**settings):
        rows = vocabulary(documents, mentions, VocabularySettings(**settings))
        return sorted(map(tuple, rows.select("token", "reviews", "is_concept").collect()))

    return build


def test_concepts_are_nouns_that_are_neither_rare_nor_commonplace(build):
    assert build(size=3, common_words=1, min_concept_share=0.5) == [
        (",", 3, False),
        (".", 4, False),
        ("desk", 3, False),  # Ties with "front", "hotel" and "the", and sorts first.
        ("front desk", 2, True),
        ("hotel", 3, True),
        ("towels", 2, True),
    ]
    concepts = [token for token, _, is_concept in build(common_words=3) if is_concept]
    assert concepts == ["front desk", "sauna", "towels"]


def test_a_list_of_concepts_replaces_the_mining(build):
    assert build(size=3, concepts=("Well  Located", "desk", "DESK", "spa", "")) == [
        (",", 3, False),
        (".", 4, False),
        ("desk", 3, True),
        ("well located", 2, True),
    ]
