"""Each publisher's layout, with records of our own in its fields."""

import json
from datetime import UTC, date, datetime
from functools import partial

import pytest

from tests.support.dumps import lines, parse, parse_content, yelp
from whyrec.jobs.ingest.parsing import inputs
from whyrec.jobs.ingest.parsing.places import leading_city, spellings, without_region

MARCH_3 = datetime(2012, 3, 3, tzinfo=UTC)
SATURDAY = {"day_of_week": "Saturday", "month": "March"}
PAGE = "Hotel_Review-g1-d77-Reviews-Sailor_s_Inn-Honolulu_Oahu_Hawaii.html"
INN = {"item_id": "77", "name": "Sailor's Inn", "city": "Honolulu"}
REVIEW = {"user_id": "ann", "item_id": "77", "rating": 4, "title": "Good", "text": 'A "fine" one'}

DAT_2009 = f"""<Overall Rating>4
<Avg. Price>$302
<span class="curConversion">
(?83)
</span>
<URL>http://example.com/{PAGE.replace("Reviews", "r5")}

<Author>ann
<Content>Good       A &quot;fine&quot; one
<Date>Mar 3, 2012
<img src="new.gif" alt="New"/>
<No. Reader>-1
<Overall>4
<Value>-1

"""
DAT_2012 = """<Hotel Name>Sailor&#39;s Inn
<Hotel Address><address><span property="v:locality">Honolulu</span></address>
<URL>

<Review ID>UR1
<Author>ann
<Title>“Good”
<Content>A "fine" one

<Date>March 3, 2012
<Overall>4.0
"""
AMAZON_2013 = """product/productId: 77
review/userId: ann
review/profileName: Ann
of Leeds
review/score: 4.0
review/time: 1330732800
review/summary: Good
review/text: A "fine" one

"""
AMAZON_TSV = (
    "customer_id\treview_id\tproduct_id\tproduct_parent\tproduct_title\tproduct_category"
    "\tstar_rating\treview_headline\treview_body\treview_date\n"
    'ann\tR1\t77\t9\t"Big lamp\tHome, Garden\t4\tGood\tA \\\\"fine\\\\" one\t2012-03-03\n'
)
WORDS = {"title": "Good", "text": 'A "fine" one'}

LAYOUTS = {
    "Amazon 2013 reviews": (AMAZON_2013, SATURDAY, None),
    "Amazon 2013 reviews, as a table": (
        "Id,ProductId,UserId,ProfileName,Score,Time,Summary,Text\n"
        '1,77,ann,Ann,4,1330732800,Good,"A ""fine"" one"\n',
        SATURDAY,
        None,
    ),
    "Amazon 2014/2018 reviews": (
        lines(
            {"reviewerID": "ann", "asin": "77", "overall": 4.0, "reviewTime": "03 3, 2012"}
            | {"summary": "Good", "reviewText": "A &#34;fine&#34; one"}
        ),
        SATURDAY,
        None,
    ),
    "Amazon 2023 reviews": (
        lines(
            {"user_id": "ann", "asin": "variant", "parent_asin": "77", "rating": 4.0}
            | {"timestamp": 1330732800000, **WORDS}
        ),
        SATURDAY,
        None,
    ),
    "Amazon TSV reviews": (
        AMAZON_TSV,
        SATURDAY,
        {"item_id": "77", "name": '"Big lamp', "categories": ["Home, Garden"]},
    ),
    "Yelp reviews": (
        lines(yelp(1, user_id="ann", business_id="77", date=1330732800000, **WORDS)),
        SATURDAY,
        None,
    ),
    "TripAdvisor 2009 .dat": (DAT_2009, {"month": "March"}, INN),
    "TripAdvisor 2012 .dat": (DAT_2012, {"month": "March"}, INN),
    "TripAdvisor hotel JSON": (
        json.dumps(
            {
                "Reviews": [
                    {"Ratings": {"Overall": "4.0"}, "Author": "ann", "Date": "March 3, 2012"}
                    | {"Title": "“Good”", "Content": 'A "fine" one', "ReviewID": "UR1"}
                ],
                "HotelInfo": {"HotelURL": PAGE, "HotelID": "77"},
            }
        ),
        {"month": "March"},
        INN,
    ),
    "TripAdvisor offering reviews": (
        lines(
            {"ratings": {"overall": 4.0}, "author": {"id": "ann"}, "offering_id": 77, "id": 1}
            | {"date": "March 3, 2012\nNEW", "date_stayed": "January 2012", **WORDS}
        ),
        {"month": "January"},
        None,
    ),
    "TripAdvisor scraper JSON": (
        json.dumps(
            [
                {"id": "1", "rating": 4, "user": {"userId": "ann"}, "tripType": "COUPLES", **WORDS}
                | {"publishedDate": "2012-03-02T20:00:00-04:00", "travelDate": "2012-02"}
                | {"placeInfo": {"id": 77, "name": INN["name"], "locationString": "Honolulu, HI"}}
            ],
            indent=2,
        ),
        {"companion": "couples", "month": "February"},
        INN,
    ),
    "TripAdvisor pages": (
        "url,reviewer_url,title,comment,star,trip_type,visit_date,date\n"
        f'{PAGE}?x=1,/Profile/ann,Good,A "fine" one,4,Traveled on business,1/2012,2012-03-03\n',
        {"companion": "business", "month": "January"},
        INN,
    ),
    "reviews table": (
        'User ID,Item ID,Stars,Headline,Review,Date\nann,77,4,Good,A "fine" one,3 March 2012\n',
        SATURDAY,
        None,
    ),
}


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
