"""Tables, columns and cells that could pass for something else."""

from functools import partial

import pytest

from tests.support.dumps import lines, parse_content, yelp
from tests.support.layouts import PAGE
from whyrec.jobs.ingest.parsing import pieces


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
    assert not read(header + row + row).refusal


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
    monkeypatch.setattr(pieces, "BATCH_RECORDS", 1)
    assert read(lines(yelp(1, funny=0), yelp(2, funny=0, text=None))).summary.unused == []


@pytest.mark.parametrize("batch", [1, 2, 100])
@pytest.mark.parametrize("as_table", [False, True])
def test_a_yelp_file_of_mixed_types_is_sorted_out(read, monkeypatch, batch, as_table):
    monkeypatch.setattr(pieces, "BATCH_RECORDS", batch)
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
