"""Tables, columns and cells that could pass for something else."""

import csv
import io
import json
import re
from functools import partial

import pytest

from tests.support.dumps import lines, parse_content, yelp
from tests.support.layouts import PAGE
from whyrec.jobs.ingest.parsing import reader


@pytest.fixture
def read(tmp_path):
    return partial(parse_content, tmp_path)


@pytest.mark.parametrize(
    "start", ["product_id,category", "hotel_name,city", "asin,title", "business_id,name"]
)
def test_reviews_under_unknown_names_do_not_pass_for_items(read, start):
    header, row = f"{start},rating,nickname,feedback,date\n", "1,A,5,bob,Great,2012-03-03\n"
    content = header + row + row.replace("bob", "al")
    assert "ingest.columns" in read(content).refusal
    assert len(read(content, columns={"user_id": "nickname", "text": "feedback"}).reviews) == 2
    assert "a user or a text (ingest.columns.user_id)" in read(header + row).refusal
    assert not read(f"{start},rating\n1,A,5\n1,A,5\n").refusal


def test_reviews_in_another_language_do_not_pass_for_items(read):
    assert "suggest reviews" in read("sku,title,ocena,tresc\n1,A,5,Tak\n1,B,1,Nie\n").refusal


def test_unusual_names_are_read(read):
    found = read("asin,reviewerName,title,stars_given,review_content\nb,Ola,Fell apart,1,Leaks\n")
    assert [list(review.values())[1:6] for review in found.reviews] == [
        ["Ola", "b", 1, "Fell apart", "Leaks"]
    ]


@pytest.mark.parametrize(
    ("header", "key"),
    [
        ("user,thing,rating", "item_id"),
        ("Title\nuser;item;mood", "rating"),
        ("sku,stars", "user_id"),
    ],
)
def test_a_refusal_names_the_one_missing_field(read, header, key):
    refusal = read(f"{header}\n").refusal
    assert re.findall(r"ingest\.columns\.(\w+)", refusal) == [key]


def rated(names, *rows):
    """A table of reviews by different users, given an item and ratings for each."""
    body = "".join(f"u{at},Fine,{row}\n" for at, row in enumerate(rows))
    return f"user_id,text,{names}\n{body}"


@pytest.mark.parametrize(
    "table",
    [
        rated("place_id,rating,review_rating", "a,4.3,1", "a,4.3,5"),
        rated("place_id,rating,user_rating", "a,4.3,1", "b,4,5"),
        rated("place_id,rating,stars", "a,4.3,1", "a,4.3,5"),
        rated("place_id,review_rating,rating", "a,4.3,1", "a,4.3,5"),
        rated("place_id,rating,stars", "a,,1", "b,,5"),
        rated("hotel_id,stars,score", "a,3,1", "a,3,5"),
        rated("business_id,stars,review_stars", "a,3.5,1", "b,3,5"),
    ],
)
def test_the_reviews_own_rating_is_chosen(read, table):
    assert [review["rating"] for review in read(table).reviews] == [1, 5]


@pytest.mark.parametrize(
    "table",
    [
        rated("place_id,rating", "a,4.3", "a,4.3"),
        rated("place_id,rating", *["a,4.5"] * 11),
        rated("hotel_id,stars", *["a,3", "b,5"] * 6),
        rated("hotel_id,stars,score", "a,3,1", "b,4,5"),
        rated("hotel_id,rating,my_grade", "a,4,1", "a,4,5", "a,4,2"),
    ],
    ids=["an average", "a round average", "a class", "either", "an unknown name"],
)
def test_a_rating_that_may_be_the_items_needs_the_setting(read, table):
    assert "ingest.columns.rating" in read(table).refusal
    last = table.partition("\n")[0].rpartition(",")[2]
    assert not read(table, columns={"rating": last}).refusal


def test_users_may_agree(read):
    assert not read(rated("hotel_id,rating", *["a,3", "b,5"] * 6)).refusal


NESTED = [{"Name": "Pim", "Rating": 5, "Description": "Good tea", "When": "2020-01-15"}]
CAFE = {"place_id": "g", "title": "Cafe", "review_rating": 4.5}


def csv_of(*records):
    writer = csv.DictWriter(text := io.StringIO(), records[0])
    writer.writeheader()
    writer.writerows(records)
    return text.getvalue()


@pytest.mark.parametrize("column", ["user_reviews", "opinions"])
@pytest.mark.parametrize(("save", "cell"), [(csv_of, json.dumps), (csv_of, repr), (lines, list)])
def test_reviews_in_a_cell_are_read_with_their_item(read, column, save, cell):
    found = read(save(CAFE | {"place_id": "new", column: cell([])}, CAFE | {column: cell(NESTED)}))
    flat = read("place_id,user,rating,text,date\ng,Pim,5,Good tea,2020-01-15\n")
    assert (found.refusal, found.reviews, found.summary.read) == ("", flat.reviews, 3)
    assert [item["name"] for item in found.items] == ["Cafe", "Cafe"]


def test_reviews_in_a_cell_are_never_dropped_without_a_word(read):
    cut = read(csv_of(*(CAFE | {"reviews": json.dumps(NESTED)[:end]} for end in (None, -9))))
    assert [reject["detail"] for reject in cut.rejects] == ["not a list of reviews"]
    unrated = csv_of(CAFE | {"reviews": json.dumps([{"name": "Pim", "mood": 5}])})
    assert "a rating (ingest.columns.rating)" in read(unrated).refusal
    assert read(unrated, columns={"rating": "mood"}).reviews[0]["rating"] == 5


def test_a_documents_reviews_may_have_vague_names(read):
    for settings in ({}, {"columns": {"user_id": "Name"}}):
        found = read(lines(CAFE | {"reviews": NESTED}), **settings)
        assert [(r["user_id"], r["text"]) for r in found.reviews] == [("Pim", "Good tea")]
        assert found.summary.unused == []


def test_a_review_that_lists_others_is_kept_too(read):
    found = read(lines(yelp(1, previous_reviews=[yelp(2)])))
    assert {review["review_id"] for review in found.reviews} == {"r1", "r2"}


def test_a_reviews_replies_are_no_reviews(read):
    replied = yelp(1, replies=[{"text": "Thanks", "score": 1}], comments=[{"text": "Hm"}])
    assert read(lines(replied)).reviews == read(lines(yelp(1))).reviews


def test_a_business_may_come_again_with_a_new_average(read):
    pub = {"business_id": "b", "name": "Pub", "stars": 4, "review_count": 1}
    assert len(read(lines(pub, pub | {"stars": 3, "review_count": 2})).items) == 2


def test_an_author_is_a_user_beside_a_text_or_a_date_or_by_the_settings(read):
    def users(column, value, **settings):
        content = f"book_id,title,author,rating,{column}\n1,Dune,ann,4,{value}\n"
        return [review["user_id"] for review in read(content, **settings).reviews]

    assert users("text", "Fine") == users("date", "2012-03-03") == ["ann"]
    assert users("pages", 412, columns={"user_id": "author"}) == ["ann"]
    assert users("pages", 412) == []
    assert users("customer", "bo") == ["bo"]


def test_an_id_comes_before_a_link_and_a_link_before_a_name(read):
    def items(column, *links):
        rows = "".join(f"{link},Ibis,h,4,ann\n" for link in links)
        found = read(f"hotel_url,hotel_name,{column},rating,user\n{rows}")
        return [review["item_id"] for review in found.reviews]

    assert items("note", PAGE, PAGE.replace("d77", "d78")) == ["77", "78"]
    assert items("note", "https://example.com/1") == ["Ibis"]
    assert items("hotel_id", PAGE) == ["h"]


def test_unused_columns_are_named_where_no_text_was_found(read, monkeypatch):
    assert read("user_id,business_id,stars,feedback\nu,b,4,Fine\n").summary.unused == ["feedback"]
    monkeypatch.setattr(reader, "BATCH_RECORDS", 1)
    assert read(lines(yelp(1, funny=0), yelp(2, funny=0, text=None))).summary.unused == []


@pytest.mark.parametrize("batch", [1, 2, 100])
@pytest.mark.parametrize("as_table", [False, True])
def test_a_yelp_file_of_mixed_types_is_sorted_out(read, monkeypatch, batch, as_table):
    monkeypatch.setattr(reader, "BATCH_RECORDS", batch)
    user = {"type": "user", "user_id": "u", "name": "Ann", "average_stars": 4}
    pub = {"type": "business", "business_id": "b", "name": "Pub", "stars": 4.5}
    records = [user, user, pub, yelp(1, type="review"), user, yelp(2, type="review")]
    names = list(user | pub | yelp(1))
    table = [names, *([str(record.get(name, "")) for name in names] for record in records)]
    found = read("".join(",".join(row) + "\n" for row in table) if as_table else lines(*records))
    assert (found.refusal, found.summary.read, found.summary.skipped) == ("", 3, ["Yelp users"])
    assert [(item["item_id"], item["name"]) for item in found.items] == [("b", "Pub")]
    assert found.reviews == read(lines(yelp(1), yelp(2))).reviews


def test_a_business_trip_is_no_business(read):
    assert len(read(lines(yelp(1, type="business", name="Pub"))).reviews) == 1


@pytest.mark.parametrize("null", ["\\N", "NULL", "NA", "nan"])
def test_an_exports_null_is_an_empty_cell(read, null):
    table = "user,item,rating,title,text,date\n{0},i,4,{0},{0},{0}\n"
    (review,) = read(table.format(null)).reviews
    assert [review] == read(table.format("")).reviews
    assert read(lines(yelp(1, text=null))).reviews[0]["text"] == null
