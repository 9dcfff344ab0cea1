import pytest
from hypothesis import given
from hypothesis import strategies as st
from sacrebleu import BLEU

from whyrec.models.evaluation.text_metrics import feature_use, overlap


def estimates(measure, written, truths):
    found = measure(written, truths, [f"u{n}" for n in range(len(written))])
    return {name: each.estimate for name, each in found.items()}


def test_overlap_equals_a_worked_example():
    found = estimates(overlap, ["The rooms were very clean."], ["The room was very clean."])
    # Stemmed, 4 of 5 words agree, 2 of 4 adjacent pairs, and 6 of 10 pairs in order.
    expected = {"rouge_1": 80, "rouge_2": 50, "rouge_l": 80, "rouge_su4": 100 * 10 / 15}
    assert found == pytest.approx({**expected, "bleu": 0}), "no 4-gram agrees, and none is smoothed"


SENTENCES = st.lists(st.sampled_from(["Good", "good", "room,"]), max_size=9).map(" ".join)


@given(st.lists(st.tuples(SENTENCES, SENTENCES), min_size=1, max_size=6))
def test_bleu_from_sums_equals_sacrebleus_corpus_score(pairs):
    written, references = zip(*pairs, strict=True)
    expected = BLEU(lowercase=True, smooth_method="none").corpus_score(written, [references])
    assert estimates(overlap, written, references)["bleu"] == pytest.approx(expected.score)


def test_skip_pairs_reach_over_four_words_and_no_more():
    near, far = (estimates(overlap, ["a z"], [f"a {'x ' * n}z"])["rouge_su4"] for n in (4, 5))
    assert (near, far) == pytest.approx((100 * 2 * 3 / (3 + 21), 100 * 2 * 2 / (3 + 27)))


def test_feature_use_equals_a_worked_example():
    written = ["Great meeting rooms.", "Great meeting rooms.", "Nice pool.", "Fine."]
    mentioned = [["meeting room", "bar"], ["pool"], ["spa"], []]
    assert estimates(feature_use, written, mentioned) == {"fmr": 1 / 4, "fcr": 2 / 4, "usr": 3 / 4}
