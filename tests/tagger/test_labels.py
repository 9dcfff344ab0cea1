import gzip
import json
import random
import re

import pytest

from tagger import labels
from tagger.examples import examples, run_together, score, stated, verdicts
from tagger.labels import Labelled, Triplet, fingerprint
from tagger.patterns import generated
from whyrec.jobs.text.sentences import spelling
from whyrec.models.tagger import FEATURE, OPINION


def test_labels_find_their_sentences_or_training_fails(tmp_path, monkeypatch):
    monkeypatch.setattr(labels, "LABELS", tmp_path)
    label = {"sentence": fingerprint("Nice pool."), "triplets": [[5, 9, 0, 4, 1]]}
    (tmp_path / "hotels.jsonl").write_text(json.dumps(label))
    (tmp_path / "hotels").mkdir()
    dump = tmp_path / "hotels/1.dat.gz"

    dump.write_bytes(gzip.compress(b"<Content>We came. Nice pool. We left.\n"))
    (found,) = labels.model_labelled(tmp_path, "hotels")
    assert stated(found) == [("pool", "Nice", 1)]

    dump.write_bytes(gzip.compress(b"<Content>We came. We left.\n"))
    with pytest.raises(SystemExit, match="lacks 1 labelled"):
        labels.model_labelled(tmp_path, "hotels")


def test_character_offsets_become_word_spans():
    text = "Superb! The bed wasn't soft."
    source = Labelled("hotels", text, [Triplet(0, 0, 0, 6, 1), Triplet(12, 15, 16, 27, -1)])
    first, second = examples(source)
    assert (first.spans, first.pairs) == ({(0, OPINION, 0)}, {})
    assert second.spans == {(1, FEATURE, 1), (2, OPINION, 4)}
    assert second.pairs == {(1, 1, 2, 4): -1}

    (joined,) = run_together([first, second], 1, random.Random(0))
    assert joined.words == ["superb", "the", "bed", "was", "n't", "soft", "."]
    assert joined.pairs == {(2, 2, 3, 5): -1}


def test_generated_labels_cover_whole_words():
    for source in generated(500, random.Random(0)):
        if len(list(examples(source))) > 1:  # a pair across sentences is kept as two spans
            continue
        spans = [
            ("".join(example.words[a : b + 1]), "".join(example.words[c : d + 1]), polarity)
            for example in examples(source)
            for (a, b, c, d), polarity in example.pairs.items()
        ]
        assert spans == [(spelling(f), spelling(o), p) for f, o, p in stated(source)]


def test_the_score_is_exact_but_for_case_and_spaces():
    found = [[("Wi - Fi", "fast", 1), ("bed", "soft", 1), ("bed", "big", 1)], [("bar", "loud", -1)]]
    gold = [[("wi-fi", "Fast", 1), ("bed", "soft", -1)], []]
    assert score(found, gold) == pytest.approx({"precision": 25, "recall": 50, "f1": 100 / 3})


def test_no_hard_sentence_is_trained_on():
    def letters(text):
        return re.sub(r"\W", "", text.lower())

    trained = {letters(source.text) for source in labels.written()}
    assert len(trained) > 10_000
    assert trained.isdisjoint(letters(row["text"]) for half in labels.hard() for row in half)


def test_the_shipped_tagger_reads_most_hard_sentences():
    found = verdicts(labels.hard()[0])
    assert found["right"] >= 0.8
    assert found["wrong"] <= 0.06
