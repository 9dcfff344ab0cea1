"""Prices, places, brands and attributes, through the parser."""

import json
from decimal import Decimal
from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.support.dumps import lines, parse, parse_content
from whyrec import sample
from whyrec.jobs.ingest.parsing.attributes import attributes
from whyrec.jobs.ingest.parsing.places import us_state
from whyrec.jobs.ingest.parsing.prices import price
from whyrec.jobs.ingest.sources.catalog import states_facts
from whyrec.tables import FACTS

PRICES = {
    "17.95": 17.95,
    " $1,299.00 ": 1299,
    "$1,299": 1299,
    "1.299,50 €": 1299.5,
    "12,5": 12.5,
    "1\u202f299,50 EUR": 1299.5,
    "CHF 1'299.50": 1299.5,
    "₹1,29,999": 129999,
    "0.125": 0.125,
    "$221 - $373*": 221,
    "10\u201320": 10,
    "from 14.99": 14.99,
    "$.99": 0.99,
    "US$ 5": 5,
    "$$": 2,
    "$$ - $$$": 2,
    "0": 0,
    "8.95E+01": 89.5,
    3: 3,
    Decimal("1.299"): 1.299,
}
NO_PRICES = ["call us", "1.299", "1,299", "-5", "2 for $5", "2024-01", "1.2.3", "10 20", "5k", ""]
NO_PRICES += [-1, True, float("nan"), float("inf"), 10**400, [5], {"amount": 5}, None]


@pytest.fixture
def read(tmp_path):
    return partial(parse_content, tmp_path)


def facts(rows):
    return [{f.name: row[f.name] for f in FACTS if row[f.name] is not None} for row in rows]


def test_a_price_is_read_or_left_and_never_guessed():
    assert {written: price(written) for written in PRICES} == PRICES
    assert [written for written in NO_PRICES if price(written) is not None] == []


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        (["Pool", "Free WiFi", None, ""], {"Pool": "true", "Free WiFi": "true"}),
        ("Pool, Spa; Floors: 1,000", {"Pool": "true", "Spa": "true", "Floors": "1,000"}),
        ('["Pool, heated"]', {"Pool, heated": "true"}),
        (["Parking: {'lot': False}", "WiFi: no"], {"Parking.lot": "false", "WiFi": "no"}),
        ([{"name": "Size", "value": 2.0}], {"Size": "2"}),
        ({"Size": '"12" wide', "Code": "007"}, {"Size": '"12" wide', "Code": "007"}),
        ({"Colours": ["red", "blue"], "Bytes": "\udce9"}, {"Colours": "red, blue"}),
        *((nothing, {}) for nothing in ("{'cut': ", "N/A", "None", "{}", 5, None)),
    ],
)
def test_attributes_are_flat_text(written, expected):
    assert dict(attributes(written) or ()) == expected


YELP = {
    "RestaurantsPriceRange2": "2",
    "WiFi": "u'free'",
    "Alcohol": "'none'",
    "Caters": "None",
    "HasTV": "True",
    "BusinessParking": "{'garage': False, 'lot': None}",
}
FLAT = {"RestaurantsPriceRange2": "2", "WiFi": "free", "Alcohol": "none", "HasTV": "true"}
FLAT |= {"BusinessParking.garage": "false"}
PUB = {"business_id": "b", "name": "Pub"}


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (
            lines(PUB | {"state": "AZ", "latitude": 33.4, "longitude": -112, "attributes": YELP}),
            {"price": 2, "latitude": 33.4, "longitude": -112, "state": "AZ", "attributes": FLAT},
        ),
        (f"business_id\tname\tattributes\nb\tPub\t{YELP}\n", {"price": 2, "attributes": FLAT}),
        (
            "business_id,name,attributes.Price Range,attributes.WiFi\nb,Pub,3,\n",
            {"price": 3, "attributes": {"Price Range": "3"}},
        ),
        (
            lines(PUB | {"attributes": {"RestaurantsPriceRange2": "9"}}),
            {"attributes": {"RestaurantsPriceRange2": "9"}},
        ),
        (
            "{'asin': 'a', 'title': 'Lamp', 'price': 17.95, 'brand': 'Tom &amp; Co'}\n",
            {"price": 17.95, "brand": "Tom & Co"},
        ),
        (
            lines(
                {"asin": "a", "title": "Lamp", "price": "$5.99 - $9.99", "brand": "by\n  \n Lux"}
                | {"details": {"\n  Item Weight: \n  ": "3 ounces"}}
            ),
            {"price": 5.99, "brand": "Lux", "attributes": {"Item Weight": "3 ounces"}},
        ),
        (lines({"asin": "a", "title": "Lamp", "price": ".a{b:c}", "details": "<div>a, b"}), {}),
        (
            lines(
                {"parent_asin": "a", "title": "Lamp", "price": "None", "store": "Lux"}
                | {"details": json.dumps({"Rank": {"Home": 12}})}
            ),
            {"brand": "Lux", "attributes": {"Rank.Home": "12"}},
        ),
        (
            "hotel_id;name;Price;Lat;Lng;Chain\n1;Inn;89,50 €;51,48;0;Rex\n",
            {"price": 89.5, "latitude": 51.48, "longitude": 0, "brand": "Rex"},
        ),
    ],
)
def test_each_layout_gives_its_facts(read, content, expected):
    assert facts(read(content).items) == [expected]


def test_parquet_has_decimals_and_maps(tmp_path):
    described = pa.array([[("Pool", True)]], pa.map_(pa.string(), pa.bool_()))
    columns = {"sku": ["a"], "name": ["Inn"], "price": [Decimal("9.50")], "attributes": described}
    pq.write_table(pa.table(columns), tmp_path / "items")
    assert facts(parse(tmp_path / "items").items) == [
        {"price": 9.5, "attributes": {"Pool": "true"}}
    ]


def test_the_settings_name_facts(read):
    columns = {"price": "Cost", "latitude": "at.y", "longitude": "at.x", "attributes": "Has"}
    item = {"sku": "a", "name": "Inn", "price": 1, "Cost": 2, "at": {"y": 3, "x": 4}, "Has": "Spa"}
    assert facts(read(lines(item), columns=columns).items) == [
        {"price": 2, "latitude": 3, "longitude": 4, "attributes": {"Spa": "true"}}
    ]


def test_a_bad_fact_is_null_and_costs_no_record(read):
    bad = [
        {"price": "call us", "latitude": 200, "longitude": 5},
        {"latitude": 0, "longitude": "0.0", "brand": ["A"]},
        {"latitude": "nan", "longitude": True, "state": "\udce9", "brand": "\udce9"},
        {"latitude": 5, "attributes": "{'cut"},
    ]
    records = [{"sku": at, "city": "Oslo"} | each for at, each in enumerate(bad)]
    found = read(lines(*records))
    assert facts(found.items) == [{}] * 4
    assert found.summary.left_empty["unclear values of price"] == 1
    found = read(lines(*(each | {"user": "u", "rating": 4} for each in records)))
    assert (len(found.reviews), facts(found.mentions)) == (4, [{}] * 4)


def test_a_total_of_longitudes_is_no_item(read):
    found = read("sku,name,lat,lon\na,Inn,45.5,-73.5\nTotal,,45.5,-73.5\n")
    assert [item["item_id"] for item in found.items] == ["a"]


def reviews(header, *places):
    """Each place starts with its item."""
    rows = (f"u{at},4,Fine,{place}\n" for at, place in enumerate(places))
    return f"user,rating,text,item_id,{header}\n{''.join(rows)}"


def test_a_reviewers_place_does_not_become_the_items(read):
    def found(*places, header="lat,lon,state", **settings):
        return facts(read(reviews(header, *places), **settings).mentions)

    here, there = "1,2,AZ", "3,4,NV"
    both = [{"latitude": 1, "longitude": 2, "state": "AZ"}]
    both += [{"latitude": 3, "longitude": 4, "state": "NV"}]
    agreeing = [f"a,{here}", f"b,{there}"] * 3
    assert found(*agreeing) == both
    assert found(*agreeing, f"a,{there}") == []
    assert found(*agreeing[:4]) == []
    assert found(*[f"a,{here}", f"b,{here}"] * 3) == []
    assert found(*agreeing[:2], header="hotel_lat,hotel_lon,hotel_state") == both
    assert found(*agreeing[:1], columns={"state": "state"}) == [{"state": "AZ"}]


def test_a_price_beside_reviews_is_the_items_unless_each_paid_another(read):
    listed = read(reviews("price,brand", "a,5,Lux"))
    assert facts(listed.mentions) == [{"price": 5, "brand": "Lux"}]
    assert "column price" not in listed.summary.profile
    assert facts(read(reviews("price,brand", "a,5,Lux", "a,6,Lux")).mentions) == [{"brand": "Lux"}]


def test_a_place_abroad_gets_no_us_state():
    places = ["Tbilisi, Georgia", "Tijuana Baja California", "Atlanta Georgia"]
    assert list(map(us_state, places)) == [None, None, "GA"]


def test_which_earlier_files_may_hold_facts():
    assert all(map(states_facts, ["Yelp businesses, Yelp reviews", "TripAdvisor 2009 .dat"]))
    of_reviews = ["Yelp reviews", "Amazon TSV reviews", "Amazon 2013 reviews, as a table", ""]
    assert not any(map(states_facts, of_reviews))


def test_the_demos_hotels_have_facts(tmp_path):
    hotels = {row["name"]: row for row in parse(sample.write_dump(tmp_path, users=40)).mentions}
    assert len(hotels) == 18
    assert all(row["price"] and row["latitude"] and row["attributes"] for row in hotels.values())
    assert facts([hotels["Platform Nine"]]) == [
        {"price": 1, "latitude": 59.9109, "longitude": 10.7531, "brand": "Waypoint"}
        | {"attributes": {"Free WiFi": "true", "Gym": "true"}}
    ]


def test_real_dumps_give_their_prices(real_data):
    cards = parse(real_data / "layouts/amazon-2018/meta_Gift_Cards.json.gz").items
    assert sum(card["price"] is not None for card in cards) == 358
    assert cards[0]["attributes"]["Shipping Weight"] == "3 ounces"
    hotel = parse(real_data / "hotels/hotel_100504.dat.gz").mentions
    assert facts(hotel) == [{"price": 302, "state": "WA"}]
