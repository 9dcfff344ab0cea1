from collections import Counter
from datetime import date, timedelta
from random import Random

import pytest

from tests.support.opinions import TODAY, said, usage_of
from whyrec.jobs.profiles.groups import groups
from whyrec.jobs.profiles.workers import describe

ELSEWHERE = said("service", "good", times=200) + said("bar", "good", times=40)


def described(opinions, **options):
    usage = usage_of(opinions + ELSEWHERE, **options)
    return describe(opinions, usage)


def claims(opinions, **options):
    return {claim["feature"]: claim for claim in described(opinions, **options)["claims"]}


def test_a_group_counts_as_one_feature():
    opinions = said("waiter", "good", times=2) + said("service", "good", times=2)
    (claim,) = claims(opinions, groups={"waiter": "service"}).values()
    assert (claim["agreeing"], claim["counted"]) == (4, ("service", "waiter"))


@pytest.mark.parametrize(
    ("opinions", "expected"),
    [
        (said("miso ramen", "good", times=1) + said("ramen", "good", times=5), {"ramen": 6}),
        (said("salad bar", "good", times=4) + said("bar", "good", times=1), {"salad bar": 4}),
        (said("ice cream", "good", times=4) + said("cream", "good", times=2), {"ice cream": 4}),
        (said("wine and bar", "good", times=1) + said("bar", "good", times=2), {}),
        (
            said("dishes", "good")
            + said("pizza place", "good")
            + said("Ann and Bo", "good")
            + said("Fender", "good")
            + said("noise", "no"),
            {},
        ),
    ],
)
def test_a_phrase_counts_for_its_head_only_where_that_is_the_same_thing(opinions, expected):
    assert {name: claim["agreeing"] for name, claim in claims(opinions).items()} == expected


def test_praise_keeps_an_adjective_that_three_reviews_use():
    found = claims(
        said("rooms", "very quiet")
        + said("rooms", "great", times=6)
        + said("BBQ", "smoky", times=2)
        + said("BBQ", "good")
    )
    assert [(c["label"], c["opinions"]) for c in found.values()] == [
        ("rooms", ("quiet",)),
        ("BBQ", ()),
    ]


def test_a_verb_or_an_adverb_is_never_worded_as_a_noun_or_an_adjective():
    found = claims(said("use", "easy") + said("fit", "nicely") + said("strap", "nice"))
    assert [(c["label"], c["opinions"]) for c in found.values()] == [
        ("fit", ()),
        ("strap", ()),
        ("ease of use", ()),
    ]


def test_the_items_own_noun_is_claimed_only_with_an_adjective():
    this = "This {phrase} is {opinion}."
    assert claims(said("tuner", "great", sentence=this)) == {}
    assert claims(said("tuner", "accurate", sentence=this))["tuner"]["opinions"] == ("accurate",)


def test_a_complaint_has_the_words_that_tell_the_trouble():
    opinions = said("walls", "bad", -1, 4) + said("walls", "thin", -1, 2, date(2020, 1, 1))
    claim = claims(opinions)["wall"]
    assert (claim["opinions"], claim["latest"]) == (("thin",), TODAY)


def test_a_complaint_that_cost_nobody_a_star_is_no_warning():
    assert claims([each._replace(rating=5) for each in said("balcony", "tiny", -1)]) == {}


def test_what_is_rare_elsewhere_and_recent_is_more_salient():
    old = said("patio", "good", times=9, day=date(2015, 1, 1))
    found = claims(said("service", "good", times=9) + said("broth", "good", times=9) + old)
    assert found["broth"]["salience"] > max(
        found[each]["salience"] for each in ("service", "patio")
    )
    assert found["service"]["lift"] < 1 < 2.5 < found["broth"]["lift"]


def test_quotes_are_recent_plain_and_unlike_each_other():
    wanted = [
        *said("pool", "good", times=1),
        *said("pool", "great", times=1),
        *said("pool", "nice", times=1),
    ]
    worse = [
        *said(
            "pool", "good", times=1, sentence="but the {phrase} was {opinion}, other than the tiles"
        ),
        *said("pool", "great", times=1, day=date(2018, 1, 1)),
        *said("pool", "nice", times=1, sentence="The {phrase} was {opinion}" + ", we swam" * 30),
    ]
    quotes = described(worse + wanted)["evidence"]
    assert {quote.review_id for quote in quotes} == {each.review_id for each in wanted}


def test_synonyms_are_grouped_but_not_things_that_differ_by_item():
    praise = {"crisp": Counter(tender=30, juicy=30), "clear": Counter(clear=30, sensitive=30)}
    opinions = {"beef": praise["crisp"], "meat": praise["crisp"] + praise["crisp"]}
    opinions |= {"microphone": praise["clear"], "mic": praise["clear"] + praise["clear"]}
    opinions |= {"waiter": Counter(rude=500), "service": Counter(slow=900)}
    everywhere = Counter(dict.fromkeys("abcdef", 10))
    items = dict.fromkeys(opinions, everywhere) | {"beef": Counter(x=30, y=30)}

    found = groups(opinions, items, [])

    assert [found.get(each) for each in ("microphone", "waiter", "beef")] == [
        "mic",
        "service",
        None,
    ]
    assert "microphone" not in groups(opinions, items, [["mic"]])


def history(rng, reviews, recent_share, earlier_share):
    """Three years of reviews of five features. Complaints of one may change in the last half."""
    days = [TODAY - timedelta(rng.randrange(1095)) for _ in range(reviews)]
    opinions = []
    for day in days:
        shares = dict.fromkeys(["bed", "view", "pool", "gym"], 0.2)
        shares["cleanliness"] = recent_share if day >= date(2024, 1, 1) else earlier_share
        features = ["hotel", *(f for f, share in shares.items() if rng.random() < share)]
        own = [each for feature in features for each in said(feature, "poor", -1, 1, day)]
        opinions += [each._replace(review_id=own[0].review_id) for each in own]
    return opinions


def test_a_planted_change_is_found():
    rng = Random(0)
    found = [described(history(rng, 400, 0.3, 0.04))["changes"] for _ in range(20)]
    assert sum([c["feature"] for c in each] == ["cleanliness"] for each in found) >= 18
    assert found[0][0]["since"] == date(2024, 1, 1)
    assert found[0][0]["explanation"].startswith("Complaints about the cleanliness rose from ")


def test_under_one_item_in_a_hundred_is_flagged_where_nothing_changed():
    rng = Random(0)
    flagged = [
        described(history(rng, rng.randrange(20, 120), 0.2, 0.2))["changes"] for _ in range(400)
    ]
    assert sum(map(bool, flagged)) < 4
