"""Trip types and destinations."""

import pytest

from tests.support.dumps import parse_content
from whyrec.errors import WhyrecError
from whyrec.jobs.ingest.parsing.places import destinations, region, us_state
from whyrec.jobs.serving.requests import resolve_context

TRIPS = {
    "business": ["Business partner", "Traveled on business", "Geschäftlich", "Work", "Negócios"],
    "family": ["En famille", "Em família", "Couple with kids", "FAMILY_WITH_YOUNG_CHILDREN"],
    "couples": ["En pareja", "Couple, no kids", "Als Paar", "With girlfriend"],
    "friends": ["Traveled with friends", "Entre amis", "Group"],
    "solo": ["Solo traveller", "Alleinreisend"],
    None: ["No kids", "Not alone", "Child-free", "with", "a", "Unfamiliar", "Friends and partner"],
}


@pytest.mark.parametrize("kind", TRIPS)
def test_a_trip_type_is_read_by_its_words(tmp_path, kind):
    rows = "".join(f'u,i,4,"{label}"\n' for label in TRIPS[kind])
    found = parse_content(tmp_path, f"user,item,rating,trip_type\n{rows}")
    assert {review["context"].get("companion") for review in found.reviews} == {kind}
    assert found.summary.left_empty.total() == (0 if kind else len(found.reviews))


def test_only_cities_that_share_a_name_show_their_state():
    names = {
        ("Portland", "OR", None): "Portland, OR",
        ("portland", "Oregon", "USA"): "Portland, OR",
        ("Portland", "me", "US"): "Portland, ME",
        ("Honolulu", "HI", None): "Honolulu",
        ("Honolulu", "Hawaii", "United States"): "Honolulu",
        ("Honolulu", None, None): "Honolulu",
        ("London", None, "UK"): "London, United Kingdom",
        ("London", None, "CA"): "London, Canada",
    }
    places = {city + (region(*rest) or ""): name for (city, *rest), name in names.items()}
    assert destinations(dict.fromkeys(places, 1), places) == places
    oregon = next(iter(places))
    assert destinations(dict.fromkeys(places, 1), [oregon])[oregon] == "Portland"


def test_the_state_that_ends_a_place():
    places = [
        "Portland Maine",
        "Charleston West Virginia",
        "Salem, OR",
        "Washington",
        "Oslo Norway",
    ]
    assert list(map(us_state, places)) == ["ME", "WV", "OR", None, None]


def test_a_request_needs_the_state_only_where_the_name_is_shared():
    def asked(name):
        known = {"destination": ["Honolulu", "Portland, ME", "Portland, OR", "Salem, OR"]}
        return resolve_context({"destination": name}, known)["destination"]

    found = [asked(name) for name in ("honolulu", "Salem", "portland, or")]
    assert found == ["Honolulu", "Salem, OR", "Portland, OR"]
    with pytest.raises(WhyrecError, match="Portland, ME; Portland, OR"):
        asked("Portland")
