"""Parsing leaves out an erased user, of whom it knows only a hash."""

import json

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.dumps import lines, parse_content, yelp
from whyrec.jobs.ingest.parsing.forgotten import Forgotten, user_hash


def names(record, user):
    forgotten = Forgotten(frozenset([user_hash(user)]))
    return forgotten.wrote(pa.array([None], pa.string()), pa.array([record]))[0].as_py()


@given(
    st.text("aé7 ,'\"/.:😀-").map("u{}1".format).filter(lambda user: len(user) < 40), st.booleans()
)
def test_any_id_is_found_in_broken_json(user, is_ascii):
    record = json.dumps({"user_id": user, "text": "Fine, I'd say."}, ensure_ascii=is_ascii)
    assert names(record[:-5], user)


@pytest.mark.parametrize("record", ["b1,u12,5", "b1\tu12\tGood", "b1 u12 5", '["u12"]', "id=u12&x"])
def test_an_id_is_found_between_any_separators_and_never_inside_another(record):
    assert [names(record, user) for user in ("u12", "u1", "12")] == [True, False, False]


def test_an_erased_users_records_are_counted_but_become_no_row_and_no_example(tmp_path):
    hers = lines(yelp(1), yelp(1, stars="secret"), yelp(1, user_id=["u1"])) + '{"u1", "secret"}\n'
    content = lines(yelp(2), yelp(11, stars="good")) + hers + '{"u3", "broken"}\n'

    parsed = parse_content(tmp_path, content, forgotten=["u1"])

    assert (parsed.summary.read, parsed.summary.forgotten) == (7, 4)
    assert [row["user_id"] for row in parsed.reviews + parsed.rejects] == ["u2", None, "u11"]
    assert "secret" not in str(parsed)
    assert parse_content(tmp_path, lines(yelp(1)), forgotten=["u1"]).summary.forgotten == 1


@pytest.mark.parametrize("start", ["secret", "it's secret", 'a "secret" isn\'t \\ one. Secret'])
def test_what_is_stored_of_a_refusal_quotes_nothing(tmp_path, start):
    summary = parse_content(tmp_path, start).summary
    assert "secret" in summary.refusals[0]
    assert summary.without_excerpts().refusals[0].startswith("it has no known layout. Reviews need")
