"""Which records are one review, without Spark."""

import re
from itertools import groupby

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.dumps import lines, parse_content
from whyrec.jobs.ingest.parsing.ids import SUFFIX, assign

HEADER = "review_id,user_id,item_id,rating,text,date\n"


def bare(form):
    return re.sub(SUFFIX, "", form.review_id)


class Store:
    """Loads dumps as the stage does, and remembers every form."""

    def __init__(self, folder):
        self.folder, self.forms = folder, []

    def load(self, content, name="a"):
        new = parse_content(self.folder, content, name).forms
        families = groupby(sorted(new + self.forms, key=bare), bare)
        ids = {form[1:3]: id_ for _, forms in families for form, id_ in assign(list(forms))}
        found = [ids[form[1:3]] for form in new]
        for form, id_ in zip(new, found, strict=True):
            self.forms.append(form._replace(review_id=id_, position=-1, basis=None))
        return found


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path)


ROWS = st.tuples(
    st.sampled_from(["1", "2", "", "#NAME?"]),
    st.sampled_from(["u", "v", "uv"]),
    st.sampled_from(["i", "vi"]),
    st.sampled_from("45"),
    st.sampled_from(["Good", "Bad", ""]),
    st.sampled_from(["2020-01-01", "2020-01-02", ""]),
)


@settings(max_examples=100)
@given(st.lists(st.lists(ROWS, min_size=1, max_size=6), min_size=1, max_size=3))
def test_records_that_differ_in_user_or_item_are_never_merged(tmp_path_factory, files):
    dumps = {str(at): HEADER + "\n".join(map(",".join, rows)) for at, rows in enumerate(files)}
    store, backwards = Store(tmp_path_factory.getbasetemp()), Store(tmp_path_factory.getbasetemp())
    ids = [store.load(dump, name) for name, dump in dumps.items()]
    owners = {(form.review_id, form.user_id, form.item_id) for form in store.forms}
    assert len(owners) == len({form.review_id for form in store.forms})
    assert [store.load(dump, f"copy of {name}") for name, dump in dumps.items()] == ids
    assert len({id_ for n in reversed(dumps) for id_ in backwards.load(dumps[n], n)}) == len(owners)


@pytest.mark.parametrize(
    ("rows", "reviews"),
    [
        (["1,u,i,5,Good,2020-01-01", "1,u,i,1,Bad,2020-01-02"], 1),
        (["1,u,i,5,Good,2020-01-01", "1,,i,5,Good,2020-01-01"], 1),
        (["1,u,i,5,Good,2020-01-01", "1,,i,5,Fine,2020-01-01"], 2),
        (["1,,i,5,Good,2020-01-01", "1,,i,1,Bad,2020-01-02"], 2),
        (["#NAME?,u,i,5,Good,2020-01-01", "#NAME?,u,i,5,Good,2020-01-02"], 2),
        ([",u,i,5,Breakfast,2020-01-01", ",u,i,5,Dinner,2020-01-01"], 2),
        ([",u,i,5,,2020-01-01", ",u,i,4,,2020-01-01", ",u,i,4,,2020-01-01"], 2),
    ],
    ids=["an edit", "author gone", "nameless", "all nameless", "lost ids", "one day", "no words"],
)
def test_how_many_reviews_they_are_in_any_order(tmp_path, rows, reviews):
    ids = Store(tmp_path).load(HEADER + "\n".join(rows))
    assert len(set(ids)) == reviews
    assert Store(tmp_path).load(HEADER + "\n".join(rows[::-1])) == ids[::-1]


def test_without_an_id_only_a_change_in_the_same_file_is_an_edit(store):
    first = store.load(HEADER + ",u,i,5,Good,2020-01-01")
    assert store.load(HEADER + ",u,i,1,Bad,2020-01-01") == first
    assert store.load(HEADER + ",u,i,3,Fair,2020-01-01", "b") != first


def test_on_amazon_a_second_text_with_the_same_rating_is_a_rewrite(store):
    review = {"reviewerID": "u", "asin": "i", "overall": 5, "unixReviewTime": 1330732800}
    changes = [{"reviewText": "Good"}, {"reviewText": "Very good"}, {"overall": 1}]
    first, second, third = store.load(lines(*(review | change for change in changes)))
    assert first == second != third


@pytest.mark.parametrize(
    ("table", "stored"),
    [
        ("user,item,rating,text,date\nGuest,i,4,Fine,2020-01-02", "6fb2eef73d30687ad45d"),
        ("user,item,rating,text,date\nu,i,4,Fine,2020-01-02 23:30:00 PST", "91ea6e05013f889c24f9"),
        ("user,item,rating,text,trip_type\nu,i,4,Fine,En pareja", "8ecc9ef467f3446f17a1"),
        ("review_id,user,item,rating,text\n#NAME?,u,i,4,Fine", "#NAME?"),
        ("guest_name,item,rating,text,posted_at\nAnn,i,4,Fine,2020-01-02", "78049315bb091673ac0a"),
        ("item,rating,review_rating,text\ni,4.3,1,Fine", "12192da9d7486d391ea8"),
        ("user,item,rating,text,date\nu,i,4,Fine,2020-01-02", "c71c3cab2a7322335994"),
    ],
)
def test_a_record_knows_the_id_that_0_2_gave_it(tmp_path, table, stored):
    (form,) = parse_content(tmp_path, table).forms
    assert (form.former_id or form.review_id) == stored


def test_placeholder_authors_are_nobody(tmp_path):
    nobody = ["Guest", "A Google User", "Kindle Customer", "ANONYMOUS", "[deleted]", "#NAME?"]
    nobody += ["Verified Buyer", "Cliente de Amazon", "Amazon Kunde", "Anónimo"]
    people = ["John", "Christopher Guest", "guest42", "user-a", "Amazon"]
    rows = "".join(f",{author},i,4,Fine,\n" for author in nobody + people)
    found = parse_content(tmp_path, HEADER + rows)
    assert [review["user_id"] for review in found.reviews] == [None] * len(nobody) + people
    assert parse_content(tmp_path, HEADER + rows, forgotten=["Guest"]).summary.forgotten == 1
