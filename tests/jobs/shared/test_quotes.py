"""Candidate sentences, labels and vectors as `TrainingData` gives them, from real Delta tables."""

from datetime import UTC, date, datetime, timedelta
from random import Random

import pyarrow as pa
import pytest
import torch
from deltalake import DeltaTable

from tests.support import planted
from whyrec import tables
from whyrec.jobs.shared import quotes
from whyrec.jobs.shared.training_data import TrainingData
from whyrec.jobs.text.vectors import phrase_vectors
from whyrec.models.baselines.bias import Bias
from whyrec.models.baselines.lexrank import LexRank
from whyrec.models.caml.model import Caml
from whyrec.settings import load
from whyrec.storage.snapshot import Snapshot
from whyrec.storage.warehouse import Warehouse

START = datetime(2020, 1, 1, tzinfo=UTC)
BLANKS = {tables.TEXT: "", tables.BOOL: True, tables.DATE: START.date(), tables.TIME: START}


@pytest.fixture
def settings(tmp_path, monkeypatch):
    monkeypatch.setenv("WHYREC_HOME", str(tmp_path))
    return load("shop")


def append(settings, table, rows):
    """Whatever the rows leave out and the table requires is filled in."""
    required = {
        column.name: [] if pa.types.is_nested(column.type) else BLANKS.get(column.type, 1)
        for column in table.columns
        if not column.nullable
    }
    filled = [required | {"snapshot": "s"} | row for row in rows]
    Warehouse.of(settings).append(table, pa.Table.from_pylist(filled, table.schema))


def review(name, *said, item="inn", day=0, split="train"):
    """`said` is a sentence for each of its mentions, or a sentence and a polarity."""
    return {
        "review_id": name,
        "user_id": name,
        "item_id": item,
        "reviewed_at": None if day is None else START + timedelta(day),
        "split": split,
        "features": ["bed"],
        "opening": [3, 3 + (day or 0) % 10],
        "said": [(each, 1) if isinstance(each, str) else each for each in said],
    }


def write(settings, reviews, items=()):
    mentions = [
        {"review_id": row["review_id"], "position": at, "sentence": sentence, "polarity": polarity}
        for row in reviews
        for at, (sentence, polarity) in enumerate(row["said"])
    ]
    contents = {
        tables.REVIEWS: reviews,
        tables.MENTIONS: mentions,
        tables.EXAMPLES: [row for row in reviews if row["split"]],
        tables.ANONYMOUS_REVIEWS: [row for row in reviews if not row["split"]],
        tables.FEATURE_WEIGHTS: [],
        tables.VOCABULARY: planted.vocabulary()
        .select(["token", "token_id", "is_concept"])
        .to_pylist(),
        tables.SNAPSHOT_PROFILES: items,
    }
    for table, rows in contents.items():
        append(settings, table, rows)
    versions = {table.name: Warehouse.of(settings).version(table) for table in contents}
    return Snapshot("s", date(2021, 1, 1), versions, "", "")


def texts(settings, data):
    keys = data.catalog.sentences.names
    return list(map(quotes.look_up(Warehouse.of(settings), keys).get, keys))


def test_candidates_are_distinct_latest_first_and_never_held_out(settings):
    reviews = [
        review("undated", "Fine pool.", day=None),
        review("old", "Good bed.", ("Bad room, bad bed.", -1), ("Bad room, bad bed.", -1), day=1),
        review("o'new#1", "The front desk was zany.", "Good bed.", day=2),
        review("anonymous", ("So so.", 0), day=3, split=None),
        review("validation", "Secret one.", day=4, split="validation"),
        review("test", "Secret two.", "Fine pool.", day=5, split="test"),
        review("elsewhere", "Good bed.", item="lodge"),
        review("other snapshot", "Secret three.") | {"snapshot": "t"},
    ]
    data = TrainingData(settings, write(settings, reviews), [LexRank]).dataset("train")

    inn = ["So so.", "The front desk was zany.", "Good bed.", "Bad room, bad bed.", "Fine pool."]
    assert texts(settings, data) == [*inn, "Good bed."]
    assert data.sentences.item.tolist() == [0, 1, 1, 1, 1, 1, 2]
    assert data.sentences.polarity.tolist() == [0, 0, 1, 1, -1, 1, 1]
    words = data.catalog.vocabulary.tokens.decode(data.sentences.words[2:3].padded()[0].tolist())
    assert words == ["the", "front desk", "was", "<unk>", "."]
    assert data.corpus.words[data.sentences.review, 1].tolist() == [0, 6, 5, 5, 4, 3, 3]


def test_candidates_are_capped_as_a_plain_loop_would(settings):
    random = Random(0)
    reviews = [
        review(f"r{n}", *(f"Line {random.randrange(300)}." for _ in range(random.randrange(9))))
        | {"item_id": random.choice("abc"), "reviewed_at": START + timedelta(n)}
        for n in range(90)
    ]
    data = TrainingData(settings, write(settings, reviews), [LexRank]).dataset("train")

    expected = []
    for item in "abc":
        seen, kept = set(), []
        for row in (row for row in reversed(reviews) if row["item_id"] == item):
            fresh = [text for text, _ in dict.fromkeys(row["said"]) if text not in seen]
            seen.update(fresh)
            kept += fresh[: quotes.PER_REVIEW]
        assert len(kept) > quotes.PER_ITEM
        expected += kept[: quotes.PER_ITEM]
    assert texts(settings, data) == expected


def test_a_snapshot_keeps_its_keys_and_only_true_quotes_are_looked_up(settings):
    snapshot = write(settings, [review(name, f"{name}!") for name in ("edited", "gone", "kept")])
    before = TrainingData(settings, snapshot, [LexRank]).dataset("train")
    warehouse = Warehouse.of(settings)
    DeltaTable(warehouse.location(tables.REVIEWS)).delete("review_id = 'gone'")
    DeltaTable(warehouse.location(tables.MENTIONS)).update(
        new_values={"sentence": "Changed."}, predicate="review_id = 'edited'"
    )

    after = TrainingData(settings, snapshot, [LexRank]).dataset("train")

    assert after.catalog.sentences.names == before.catalog.sentences.names
    assert texts(settings, after) == [None, None, "kept!"]
    assert quotes.look_up(warehouse, []) == quotes.look_up(warehouse, ["", "') OR ('#"]) == {}


def test_text_is_read_only_for_models_that_need_it(settings):
    snapshot = write(settings, [review("silent")])
    read = [
        TrainingData(settings, snapshot, kinds).dataset("train") for kinds in ([Bias], [Bias, Caml])
    ]
    assert [(bool(data.corpus), data.sentences) for data in read] == [(False, None), (True, None)]
    assert TrainingData(settings, snapshot, [LexRank]).dataset("train").sentences.item.tolist() == [
        0
    ]


def test_items_have_labels_and_features_have_vectors(settings):
    items = [
        {"item_id": "a", "name": "Café Sun-Sun", "categories": ["Wine Bars"]},
        {"item_id": "b", "name": "SUN bars", "categories": None},
        {"item_id": "held out", "name": "Attic"},
    ]
    snapshot = write(settings, [review(item, item=item) for item in "abc"], items)
    data = TrainingData(settings, snapshot).dataset("train")

    # bars, café, sun, wine bars
    assert data.labels.padded().tolist() == [[0, 0, 0], [2, 3, 4], [1, 3, 0], [0, 0, 0]]
    assert data.feature_vectors.equal(phrase_vectors(["", "bed"]))


def test_phrases_that_mean_the_same_have_near_vectors():
    nothing, *vectors = phrase_vectors(["", "front desk", "reception", "pizza"])
    desk, reception, pizza = vectors
    assert not nothing.any()
    assert not phrase_vectors([""]).any()
    assert torch.stack(vectors).norm(dim=1).tolist() == pytest.approx([1, 1, 1])
    assert desk @ reception > desk @ pizza
