import json
import subprocess
import sys
import tracemalloc

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from whyrec.jobs.text import mentions, tagger_file
from whyrec.jobs.text.denials import is_doubted, reversal
from whyrec.jobs.text.mentions import Mention, find_mentions

PROSE = {
    "The room was not clean.": {("room", -1)},
    "The prices were high.": {("price", -1)},
    "The ceilings were high.": {("ceiling", 1)},
    "The hotel next door has a lovely pool.": set(),
    "The strap fell apart in a week.": {("strap", -1)},
    "The soup wasn't very good.": {("soup", -1)},
    "The food was great but the service was slow.": {("food", 1), ("service", -1)},
    "The room and pool were spotless.": {("room", 1), ("pool", 1)},
    "Excellent battery life, but the power cord is flimsy.": {
        ("battery life", 1),
        ("power cord", -1),
    },
    "THE STAFF WERE RUDE AND THE ROOMS WERE DIRTY": {("staff", -1), ("room", -1)},
    "great food terrible service wont be back": {("food", 1), ("service", -1)},
    "Loved the pizza 😍😍 but the waiter was rude 👎": {("pizza", 1), ("waiter", -1)},
    "Great tteokbokki!": {("tteokbokki", 1)},
    "The pool would be great if it were heated.": set(),
    "It would be nice if the bed were softer.": set(),
    "We arrived on Tuesday and left on Friday.": set(),
    "It was great. This thing is amazing.": set(),
    "La habitación era muy bonita y el personal excelente.": set(),
    "Das Hotel war super und das Personal sehr freundlich.": set(),
    "Super hotel, excellent service. Nous avons passé une très bonne nuit.": set(),
    "Terrible servicio, comida horrible": set(),
    "De kamer was super, service was prima.": set(),
    "Hotel ideal, personal amable.": set(),
    "Hotel ideal en el centro de la ciudad.": set(),
    "Terrible hotel in Las Vegas.": {("hotel", -1)},
    "Excellent location in Los Angeles.": {("location", 1)},
    "Dirty rooms in Las Vegas.": {("room", -1)},
    "Loved the pool, the staff 👎": {("pool", 1), ("staff", -1)},
    "Terrible pico de gallo.": {("pico de gallo", -1)},
    "Neither the room nor the pool was clean.": set(),
    "I can't say the food was good.": {("food", -1)},
    "The staff were anything but helpful.": {("staff", -1)},
    "The staff should be more friendly.": {("staff", -1)},
    "The staff should be more friendly and helpful.": {("staff", -1)},
    "Not only was the food great, the staff were kind.": {("food", 1), ("staff", 1)},
    "The staff couldn't be more friendly.": {("staff", 1)},
    "I can't say enough about the great staff.": {("staff", 1)},
    "I can't say why, but the food was good.": {("food", 1)},
    "部屋はとても綺麗でした。Отличный отель": set(),
    "": set(),
}


def said(text):
    return {(mention.feature, mention.polarity) for mention in find_mentions([text])[0]}


@pytest.mark.parametrize(("text", "expected"), PROSE.items())
def test_prose(text, expected):
    assert said(text) == expected


def test_a_wish_is_no_praise():
    assert ("room", 1) not in said("I wish the room had been cleaner.")


def test_a_dish_with_a_foreign_name_is_read():
    assert {polarity for _, polarity in said("Fantastic pico de gallo.")} == {1}


@pytest.mark.parametrize("text", ["the staff 👎", "Great food but the staff 👎"])
def test_a_thumb_down_is_no_praise(text):
    assert ("staff", 1) not in said(text)


def test_a_reversed_opinion_is_quoted_with_its_cue():
    [[mention]] = find_mentions(["The staff were anything but helpful."])
    assert mention.opinion == "anything but helpful"


@pytest.mark.parametrize(
    "before",
    [
        "The staff were never anything but ",
        "I don't think the staff could be more ",
        "The hotel is far from downtown and ",
        "I can't say enough the staff were ",
        "Neither of us had been before and the room was ",
    ],
)
def test_a_cue_that_denies_nothing_is_left_alone(before):
    assert not reversal(before)
    assert not is_doubted(before)


def test_a_mention_quotes_the_text_as_written():
    sentence = "The  Rooms were HUGE!"
    assert find_mentions([f"We came in May.\n{sentence} Then we left."]) == [
        [Mention(sentence, "Rooms", "room", "HUGE", 1)]
    ]


def test_spacing_round_punctuation_changes_nothing():
    tidy = "The check-in wasn't quick, but the chef's pasta (homemade) was superb."
    spaced = "The check - in was n't quick , but the chef ' s pasta ( homemade ) was superb ."
    assert said(tidy) == said(spaced) != set()


@given(st.lists(st.sampled_from(list(PROSE)) | st.text(), max_size=8))
def test_a_text_reads_the_same_in_any_company(texts):
    together = find_mentions(texts)
    assert together == [find_mentions([text])[0] for text in texts]
    for text, found in zip(texts, together, strict=True):
        assert all(m.phrase in m.sentence and m.opinion in m.sentence in text for m in found)


@pytest.mark.parametrize("unit", ["We came in May. ", "and so on ", "x", "?"])
def test_a_huge_review_is_read_to_its_end_in_flat_memory(unit):
    text = unit * (300_000 // len(unit)) + "\nThe staff were friendly."
    sizes = []
    hook = mentions.shipped().tagger.register_forward_pre_hook(
        lambda _, inputs: sizes.append(len(inputs[0]))
    )
    tracemalloc.start()
    try:
        assert said(text) == {("staff", 1)}
        assert tracemalloc.get_traced_memory()[1] < 3_000_000
    finally:
        tracemalloc.stop()
        hook.remove()
    assert max(sizes) < 2 * mentions.BATCH_WORDS


def test_the_weights_are_small_and_survive_saving(tmp_path):
    assert tagger_file.SHIPPED.stat().st_size <= 8_000_000
    tagger_file.save(mentions.shipped(), tmp_path / "copy")
    copy = tagger_file.load(tmp_path / "copy")
    torch.testing.assert_close(copy.vectors, mentions.shipped().vectors)
    assert find_mentions(list(PROSE), copy) == find_mentions(list(PROSE))


def test_finding_mentions_imports_no_spark():
    code = "import sys, whyrec.jobs.text.mentions; sys.exit('pyspark' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize(
    ("domain", "least"), [("restaurants", 55), ("hotels", 48), ("products", 44)]
)
def test_accuracy_on_published_labels(real_data, domain, least):
    from tagger.examples import score

    rows = list(map(json.loads, (real_data / f"triplets/{domain}.jsonl").read_text().splitlines()))
    found = find_mentions([row["text"] for row in rows])
    ours = [[(m.phrase, m.opinion, m.polarity) for m in text] for text in found]
    gold = [[(t["feature"], t["opinion"], t["polarity"]) for t in row["triplets"]] for row in rows]
    assert score(ours, gold)["f1"] >= least
