import shutil
from datetime import UTC, datetime

import pyarrow as pa
import pytest
from deltalake import write_deltalake

from whyrec.jobs.extract.stage import extract
from whyrec.jobs.runtime.spark_job import Checked, SparkJob
from whyrec.jobs.shared import fingerprints
from whyrec.jobs.text.mentions import find_mentions
from whyrec.tables import DOCUMENTS, MENTIONS, REVIEWS

FIRST = {
    "a": ("Great location", "The staff were friendly. We didn't check-in until 3.30!"),
    "b": (None, "The room was dirty."),
    "c": (None, None),
    "d": (None, "The pool was lovely."),
}


def hold(job, reviews):
    common = {"item_id": "i", "rating": 4.0, "context": [], "source_file": "f", "content_hash": 0}
    rows = [
        {"review_id": key, "title": title, "text": text, "ingested_at": datetime.now(UTC), **common}
        for key, (title, text) in reviews.items()
    ]
    table = pa.Table.from_pylist(rows, REVIEWS.schema)
    write_deltalake(job.warehouse.create(REVIEWS), table, mode="overwrite")


def assert_matches(job, reviews):
    found = find_mentions([f"{title or ''}\n{text or ''}" for title, text in reviews.values()])
    expected = [
        {"review_id": key, "position": position, **mention._asdict()}
        for key, mentions in zip(reviews, found, strict=True)
        for position, mention in enumerate(mentions)
    ]
    stored = job.warehouse.read(MENTIONS).sort_by([(key, "ascending") for key in MENTIONS.key])
    assert expected
    assert stored.to_pylist() == expected
    assert sorted(job.warehouse.read(DOCUMENTS)["review_id"].to_pylist()) == list(reviews)


def versions(job):
    return [job.warehouse.version(table) for table in (MENTIONS, DOCUMENTS)]


def test_reads_each_review_once_until_it_or_the_extractor_changes(job, monkeypatch):
    hold(job, FIRST)
    assert extract(job)["reviews read"] == 4
    assert_matches(job, FIRST)
    documents = {row["review_id"]: row for row in job.warehouse.read(DOCUMENTS).to_pylist()}
    written = "the staff were friendly . we didn't check-in until 3.30 !"
    assert (documents["a"]["tokens"], documents["a"]["first_sentence"]) == (written.split(), 5)
    assert (documents["c"]["tokens"], documents["c"]["first_sentence"]) == ([], 0)

    before = versions(job)
    assert extract(job) == {"reviews read": 0, "mentions": 0, "outdated": 0}
    assert versions(job) == before

    second = {"a": FIRST["a"], "b": (None, "We came in May."), "c": ("Rude staff", None)}
    hold(job, second)
    assert extract(job) == {"reviews read": 2, "mentions": 1, "outdated": 3}
    assert_matches(job, second)

    monkeypatch.setattr(fingerprints, "extraction", lambda: "next")
    assert extract(job)["reviews read"] == 3
    assert_matches(job, second)


def test_a_crash_between_the_writes_is_repaired_whatever_the_reviews_do_next(job, monkeypatch):
    hold(job, FIRST)
    extract(job)
    append = Checked.append

    def crash_at_documents(checked):
        if checked.table is DOCUMENTS:
            raise KeyboardInterrupt
        append(checked)

    hold(job, FIRST | {"b": (None, "The bed was comfortable."), "e": (None, "Great view.")})
    with monkeypatch.context() as patch:
        patch.setattr(Checked, "append", crash_at_documents)
        with pytest.raises(KeyboardInterrupt):
            extract(job)

    hold(job, FIRST)
    assert extract(job)["reviews read"] == 1
    assert_matches(job, FIRST)


def test_with_nothing_new_it_starts_no_spark(job):
    hold(job, FIRST)
    extract(job)
    again = SparkJob(job.settings)

    assert not any(extract(again).values())
    assert "spark" not in vars(again)


def test_a_table_that_is_made_again_is_read_again(job):
    hold(job, FIRST)
    extract(job)
    shutil.rmtree(job.warehouse.location(REVIEWS))
    hold(job, corrected := {"a": (None, "The bed was comfortable.")})

    assert extract(job)["reviews read"] == 1
    assert_matches(job, corrected)
