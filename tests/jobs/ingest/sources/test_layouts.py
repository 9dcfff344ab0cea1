"""Each publisher's layout, with records of our own in its fields."""

from datetime import date
from functools import partial

import pytest

from tests.support.dumps import lines, parse, parse_content
from tests.support.layouts import DAT_2009, LAYOUTS, MARCH_3, PAGE, REVIEW
from whyrec.jobs.ingest.parsing import inputs
from whyrec.jobs.ingest.parsing.places import leading_city, spellings, without_region


@pytest.fixture
def read(tmp_path):
    return partial(parse_content, tmp_path)


def filled(row):
    return {name: value for name, value in row.items() if value is not None}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_review_layouts(read, layout):
    content, context, item = LAYOUTS[layout]
    found = read(content, "hotel_77.dat")
    assert found.summary.layouts == [layout]
    (review,) = found.reviews
    assert review.pop("review_id")
    assert review == REVIEW | {"reviewed_at": MARCH_3, "context": context}
    assert list(map(filled, found.mentions)) == ([item] if item else [])


@pytest.mark.parametrize(
    ("content", "item"),
    [
        (
            "{'asin': '77', 'title': 'Tom\\'s &amp; Co', 'categories': [['A', 'B'], ['A', 'C']]}\n",
            {"name": "Tom's & Co", "categories": ["A", "B", "C"]},
        ),
        (
            lines({"asin": "77", "title": "var t = (new Date()).getTime();", "category": ["A"]}),
            {"categories": ["A"]},
        ),
        (
            lines({"parent_asin": "77", "title": "Lamp", "average_rating": 4.5, "author": None}),
            {"name": "Lamp"},
        ),
        (
            lines({"business_id": "77", "name": "Pub", "categories": "A, B", "is_open": 0}),
            {"name": "Pub", "categories": ["A", "B"], "is_open": False},
        ),
        (
            lines({"business_id": "77", "name": "Pub", "categories": None, "open": True}),
            {"name": "Pub", "is_open": True},
        ),
        (
            lines({"id": 77, "region_id": 1, "name": "Inn", "address": {"locality": "Boston"}}),
            {"name": "Inn", "city": "Boston"},
        ),
        ("book_id,title,author,rating\n77,Dune,Frank Herbert,4.3\n", {"name": "Dune"}),
        ("book_id,title,author\n77,Dune,Frank Herbert\n", {"name": "Dune"}),
        (f"hotel_name,hotel_url\nInn,{PAGE}\n", {"name": "Inn"}),
        ("hotel_id,name,city,rating\n77,Inn, Oslo ,4.3\n", {"name": "Inn", "city": "Oslo"}),
    ],
)
def test_item_layouts(read, content, item):
    assert list(map(filled, read(content).items)) == [{"item_id": "77", **item}]


@pytest.mark.parametrize(
    ("content", "what"),
    [
        (lines({"business_id": "b", "user_id": "u", "text": "Go", "likes": 0}), "Yelp tips"),
        (lines({"user_id": "u", "name": "Ann", "yelping_since": "2010"}), "Yelp users"),
        (lines({"business_id": "b", "date": "2016-04-26 19:49:16, 2016-08-30"}), "Yelp check-ins"),
        ("%PDF-1.4", "a document"),
    ],
)
def test_the_rest_of_a_yelp_download_is_skipped_by_name(read, content, what):
    assert (read(content).summary.skipped, read(content).summary.read) == ([what], 0)


def test_a_table_that_resembles_a_publishers_loses_no_column(read):
    renamed = "business_id,user_id,stars,review_text,review_date\nb,u,4,Fine,2012-03-03\n"
    like_check_ins = "business_id,reviewer,score,comment,date\nb,u,4,Fine,2012-03-03\n"
    for content in (renamed, like_check_ins):
        (review,) = read(content).reviews
        assert (review["text"], review["reviewed_at"]) == ("Fine", MARCH_3)


def test_a_dat_review_with_a_script_for_text_keeps_title_and_rating(read):
    content = DAT_2009.replace("    A &quot;fine&quot; one", "showReview(1, 'full');")
    (review,) = read(content.replace(">ann", ">lass=")).reviews
    assert [review[name] for name in REVIEW] == [None, "77", 4, "Good", None]


def test_a_dat_review_may_have_all_its_ratings_in_one_line(read):
    content = DAT_2009.replace("<Overall>4\n<Value>-1", "<Rating>4\t2\t-1\t") * 2
    assert read(content).reviews == read(DAT_2009).reviews * 2


def test_settings_name_columns_and_contexts(read):
    content = "Guest,Film,Points,Time,With\n1,tt1,10,Weekend,Partner\n1,tt1,1,NA,Alone\n"
    columns = {"user_id": "Guest", "item_id": "Film", "rating": "Points", "companion": "With"}
    found = read(content, columns=columns, contexts=["Time"], rating_scale=[1, 10])
    assert [(review["rating"], review["context"]) for review in found.reviews] == [
        (5, {"companion": "couples", "time": "Weekend"}),
        (1, {"companion": "solo"}),
    ]
    assert len({review["review_id"] for review in found.reviews}) == 2
    assert "ingest.columns" in read(content).refusal
    assert "'Tiem'" in read(content, columns=columns, contexts=["Tiem"]).refusal


def test_a_file_without_a_header_takes_one_from_the_settings(read):
    found = read("ann,77,4.0,1330732800\n", header=["user_id", "item_id", "rating", "timestamp"])
    assert [(r["user_id"], r["reviewed_at"]) for r in found.reviews] == [("ann", MARCH_3)]


def test_what_tells_reviews_without_an_id_apart(read):
    def count(*rows):
        found = read("\n".join(["id,user,item,rating,text,date,trip_type", *rows, ""]))
        return len({review["review_id"] for review in found.reviews})

    assert count("1,u,i,4,a,2020-01-01,solo", "2,u,i,5,b,01 Jan 2020,family") == 1
    assert count("1,u,i,4,a,2020-01-01,", "1,u,i,4,a,2020-01-02,") == 2
    assert count("1,,i,4,a,2020-01-01,", "1,,i,4,b,2020-01-01,", "1,,i,5,b,2020-01-01,") == 3
    assert count("1,u,i,4,a,,solo", "1,u,i,4,a,,family") == 2


@pytest.mark.parametrize(
    ("place", "city"),
    [
        ("San Francisco California", "San Francisco"),
        ("New York City New York", "New York City"),
        ("Amsterdam Noord Holland", "Amsterdam"),
        ("Hue Thua Thien Hue Province", "Hue"),
        ("Santa Rosa Beach Florida", "Santa Rosa Beach"),
        ("San Simeon California", "San Simeon"),
    ],
)
def test_the_city_in_a_place(place, city):
    assert (leading_city(place) or without_region(place)) == city


def test_a_city_has_one_spelling():
    counts = {"tempe": 9, "Tempe": 1, "MCALLEN": 1, "St. Charles": 3, "Saint Charles": 2}
    assert spellings(counts | {"elk grove mills": 1}) == {
        "tempe": "Tempe",
        "Tempe": "Tempe",
        "MCALLEN": "McAllen",
        "St. Charles": "St. Charles",
        "Saint Charles": "St. Charles",
        "elk grove mills": "Elk Grove Mills",
    }


def test_every_real_sample_is_read_with_no_setting(real_data):
    files = inputs.find([str(real_data / "layouts"), str(real_data / "hue")])
    assert len(files) > 15
    for file in files:
        found = parse(file.path, today=date(2027, 1, 1))
        assert not found.refusal
        assert found.summary.read or found.summary.skipped == ["Yelp tips"]
        assert len(found.reviews) + len(found.items) + len(found.rejects) == found.summary.read
        assert {reject["reason"] for reject in found.rejects} <= {"wrong bytes"}
