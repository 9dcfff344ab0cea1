import pytest
from hypothesis import given
from hypothesis import strategies as st

from whyrec.jobs.text.feature_names import normalise
from whyrec.jobs.text.sentences import MAX_SENTENCE_CHARACTERS, sentences, spelling, tokens, words

PROSE = st.text() | st.text("an'tNT’ .,!?)\"3\n-_é😍", max_size=60)


@pytest.mark.parametrize(
    "expected",
    [
        ["Mr. Lee paid $3.50 at St. Mary's.", "It was great!!!", "really?", "yes...but no"],
        ["We came back (twice!) and ate.", "so did I.", "The U.S. chain, e.g. this one."],
        ["I gave it 3 . 5 stars .", "Great ! !", "roomy .  .  . and clean ."],
        ['"Wow."', "He said so...", "Then left"],
    ],
)
def test_sentences(expected):
    assert list(sentences(" ".join(expected))) == expected


def test_a_line_break_or_a_capital_after_a_dot_ends_a_sentence():
    assert list(sentences("Nice\r\n\r\nwe left.Then ate")) == ["Nice", "we left.", "Then ate"]


@given(PROSE)
def test_sentences_and_words_lose_nothing_but_spaces(text):
    parts = list(sentences(text))
    assert "".join("".join(parts).split()) == "".join(text.split())
    assert all(part and part in text and "".join(words(part)) == part for part in parts)


@pytest.mark.parametrize("unit", ["word ", "a, ", "x", ". ", "! ", "n'", "a   "])
def test_a_run_on_text_comes_in_bounded_parts(unit):
    assert max(map(len, sentences(unit * 5000))) <= MAX_SENTENCE_CHARACTERS


@pytest.mark.parametrize("unit", ["!", "? ", "!."])
@pytest.mark.parametrize("closing", [")", ","])
def test_a_long_run_of_marks_is_not_searched_to_its_end(unit, closing):
    assert len(next(sentences(unit * 20_000 + closing))) < 70


@pytest.mark.parametrize("written", ["didn't", "did n't", "didn 't", "didn ' t", "DIDN’T"])
def test_a_contraction_reads_the_same_however_it_is_spaced(written):
    assert [spelling(word) for word in words(written)] == ["did", "n't"]


def test_tokens_keep_written_words_whole():
    expected = "we didn't check-in at 3:30 ... $ 1,200.50 , wow ! !"
    assert tokens("We didn’t check-in at 3:30... $1,200.50,wow!!") == expected.split()


@pytest.mark.parametrize(
    ("feature", "phrases"),
    [
        ("room", ["Rooms", "the room", "OUR ROOMS"]),
        ("wifi", ["WiFi", "wi-fi", "Wi - Fi", "wi fi"]),
        ("check-in", ["Check In", "check - in", "checkin", "check-ins"]),
        ("front desk staff", ["front-desk staff", "The Front Desk Staff"]),
        ("chef's special", ["chef's specials", "chef ' s special", "chef’s special"]),
        ("bottle of wine", ["bottles of wine", "a bottle of wine"]),
        ("french fries", ["French Fries"]),
        ("glass", ["glass"]),
        ("hummus", ["hummus"]),
        ("lens", ["lens", "lenses"]),
        ("battery", ["batteries", "battery"]),
        ("cookie", ["cookies"]),
        ("sandwich", ["sandwiches"]),
        ("quiche", ["quiches"]),
        ("gps", ["GPS"]),
        ("quiz", ["quizzes", "quiz"]),
        ("buzz", ["buzzes"]),
        ("niche", ["niches"]),
        ("cache", ["caches"]),
        ("beach", ["beaches"]),
        ("ac adapter", ["AC adapters"]),
        ("ac/dc adapter", ["AC/DC adapter"]),
        ("menu", ["menus"]),
        ("tv", ["TVs", "TV"]),
        ("doorman", ["doormen"]),
        ("air conditioning", ["AC", "A.C.", "A/C", "a / c", "air-conditioning"]),
        ("performance", ["works", "worked"]),
        (None, ["it", "They", "this thing", "little things", "the one", "", "!", "2"]),
    ],
)
def test_features_count_together_and_read_well(feature, phrases):
    assert {normalise(phrase) for phrase in phrases} == {feature}


@given(
    PROSE
    | st.lists(st.sampled_from(["the", "a", "la", "of", "s", "ss", "2", "rooms"])).map(" ".join)
)
def test_a_feature_is_none_or_tidy_text(phrase):
    feature = normalise(phrase)
    assert feature is None or (feature and feature == " ".join(feature.split()))
