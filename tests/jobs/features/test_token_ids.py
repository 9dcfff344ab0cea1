import re

import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from whyrec.jobs.text.token_encoder import Encoder
from whyrec.models.data.tokens import END, RARE

IDS = {"front desk": 3, "front desk staff": 4, "desk": 5, "the": 6, "front": 7, ".": 8}
ENCODER = Encoder(IDS, {"front desk", "front desk staff", "desk"})


def encode(text, first_sentence):
    """Between two others, into which no concept may run."""
    texts, firsts = ["the front", text.strip(), "desk staff"], [2, first_sentence, 1]
    return pa.table(ENCODER(pa.array(texts), pa.array(firsts))).to_pylist()[1]


def test_the_longest_concept_is_one_token():
    assert encode("the front desk staff . desk xyzzy front desk the front", 5) == {
        "opening": [6, 4, 8, 5, RARE, 3, 6, 7],
        "concepts": [3, 4, 5],
        "sentence": [6, 4, 8, END],
        "reference": "the front desk staff .",
    }


def test_long_and_empty_reviews():
    long, empty = encode("the " * 50 + "desk", 50), encode("", 0)
    assert (long["opening"], long["sentence"], long["concepts"]) == ([6] * 30, [6] * 31, [5])
    assert empty["opening"] == empty["sentence"] == []


@given(st.lists(st.sampled_from(["front", "desk", "staff", "the", "xyzzy"]), max_size=20))
def test_any_text_is_read_from_the_left_by_its_longest_tokens(words):
    found = re.findall(r"front desk staff|front desk|\S+", text := " ".join(words))
    assert encode(text, 0)["opening"] == [IDS.get(token, RARE) for token in found]
