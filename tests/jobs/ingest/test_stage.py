"""The ingest stage on Spark and Delta."""

import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from random import Random

import pyarrow as pa
import pytest

from tests.support.dumps import lines, yelp
from tests.support.releases import RELEASED
from whyrec.errors import WhyrecError
from whyrec.jobs.ingest.changes import Changes
from whyrec.jobs.ingest.ledger import Ledger
from whyrec.jobs.ingest.parsing import inputs
from whyrec.jobs.ingest.stage import ingest, remove
from whyrec.jobs.runtime.spark_job import SparkJob
from whyrec.settings import load
from whyrec.tables import FILES, ITEMS, REJECTS, REVIEW_FORMS, REVIEWS


def write(path, content, age):
    """Write a file; a higher `age` is a later modification time."""
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    os.utime(path, (1e9 + age, 1e9 + age))
    return str(path)


def rows(job, table, *columns):
    return sorted(tuple(row.values()) for row in job.warehouse.read(table, columns).to_pylist())


def versions(job):
    return [job.warehouse.version(table) for table in (REVIEWS, ITEMS, REJECTS)]


def counts(report):
    return report.read, report.added, report.updated, report.repeated, report.rejected


def business(number, **fields):
    return {"business_id": f"b{number}", "name": f"Cafe {number}", **fields}


def test_a_landing_folder_over_several_nights(job, tmp_path, monkeypatch):
    monkeypatch.setattr(inputs, "MIN_TASK_BYTES", 1)  # the reviews are parsed in pieces
    first = lines(*map(yelp, range(30)), yelp(0, text="Edited."), yelp(1), yelp(99, stars=0))
    write(tmp_path / "reviews.json", first, 1)
    write(tmp_path / "places.json", lines(business(1, city="tempe "), business(2, city="Tempe")), 1)
    write(tmp_path / "cut.json", lines(yelp(70), yelp(71, stars=9), yelp(72))[:-9], 1)
    write(tmp_path / "it's bad.json", lines(yelp(80), yelp(81, stars=50), yelp(82, stars=40)), 1)
    write(tmp_path / "terms.pdf", "%PDF", 1)

    cut, bad, places, reviews, terms = ingest(job, [str(tmp_path)])
    assert (counts(reviews), counts(places)) == ((33, 30, 0, 2, 1), (2, 2, 0, 0, 0))
    assert [cut.status, bad.status, terms.status] == ["refused", "refused", "skipped"]
    assert "2 of its 3 records are bad" in bad.note
    texts = dict(rows(job, REVIEWS, "review_id", "text"))
    assert texts == {f"r{n}": "Good soup." for n in range(30)} | {"r0": "Edited."}
    assert rows(job, ITEMS, "item_id", "city") == [("b1", "Tempe"), ("b2", "Tempe")]
    assert rows(job, REJECTS, "source_file", "reason") == [(reviews.path, "rating out of range")]

    before, ledger = versions(job), job.warehouse.version(FILES)
    quiet = ingest(job, [str(tmp_path)])
    assert [report.status for report in quiet] == [*["unchanged"] * 4, "skipped"]
    assert "cut short" in quiet[0].note
    assert job.warehouse.version(FILES) == ledger

    write(tmp_path / "reviews.json", first, 2)
    write(tmp_path / "reviews 2.json", lines(yelp(5)), 3)
    write(tmp_path / "places 2.json", lines(business(2, city="Tempe")), 3)
    again = [counts(report) for report in ingest(job, [str(tmp_path)]) if report.read]
    assert again == [(1, 0, 0, 1, 0), (1, 0, 0, 1, 0), (33, 0, 0, 32, 1)]
    assert versions(job) == before

    write(tmp_path / "cut.json", lines(yelp(70), yelp(72)), 4)
    write(tmp_path / "reviews.json", lines(yelp(2, stars=1), yelp(3), yelp(40)), 4)
    write(tmp_path / "places 2.json", lines(business(2, name="Bar", is_open=0)), 4)
    changed = [counts(report) for report in ingest(job, [str(tmp_path)]) if report.read]
    assert changed == [(2, 2, 0, 0, 0), (1, 0, 1, 0, 0), (3, 1, 1, 1, 0)]
    ratings = dict(rows(job, REVIEWS, "review_id", "rating"))
    assert (len(ratings), ratings["r2"]) == (33, 1)
    assert rows(job, ITEMS, "name", "city", "is_open")[0] == ("Bar", "Tempe", False)
    assert rows(job, REJECTS) == []
    assert [path for path, whole in rows(job, FILES, "path", "is_whole") if not whole] == [
        reviews.path
    ]


@pytest.fixture
def rivals(tmp_path):
    """Three files, the oldest first, whose forms of 150 reviews agree and differ in every way."""
    random = Random(0)

    def form(number):
        text, day = random.choice("ab"), random.choice(["2020-01-01", "2020-01-02"])
        return yelp(number, text=text, date=day)

    files = {}
    for age, name in enumerate("cab"):
        records = [form(random.randrange(150)) for _ in range(170)]
        described = [record | {"name": f"Cafe {name}"} for record in records]
        content = lines(*described, yelp(999, stars=0))
        files[write(tmp_path / f"{name}.json", content, age)] = records
    return files


def assert_holds_just(job, files):
    """The rule, stated without Spark: later date, newer file, later record."""
    own = {}
    for path, records in files.items():
        for record in sorted(records, key=lambda record: record["date"]):
            own.setdefault(record["review_id"], {})[path] = (record["date"], record["text"])
    expected = []
    for review, forms in own.items():
        best = max(reversed(forms.values()), key=lambda form: form[0])
        expected.append((review, *best, next(path for path in forms if forms[path] == best)))
    found = rows(job, REVIEWS, "review_id", "reviewed_at", "text", "source_file")
    assert [(review, f"{at:%F}", *rest) for review, at, *rest in found] == sorted(expected)
    newest = {f"Cafe {path[-6]}" for path in list(files)[-1:]}
    assert {name for (name,) in rows(job, ITEMS, "name")} == newest
    assert rows(job, REJECTS, "source_file") == [(path,) for path in sorted(files)]


class CrashError(Exception):
    pass


def crashing_after_each_write(stage, *arguments):
    """Run a stage again and again, letting each run make only its first commit."""

    def commit(changes):
        if changes.writes:
            changes.writes[0]()
            raise CrashError

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Changes, "commit", commit)
        for crashes in range(7):
            try:
                stage(*arguments)
            except CrashError:
                continue
            return crashes
    pytest.fail("the reruns do not converge")


def test_arrival_order_crashes_and_removal_leave_what_the_files_hold(job, rivals, tmp_path):
    oldest, middle, newest = rivals
    ingest(job, [newest, middle])
    assert crashing_after_each_write(ingest, job, [oldest]) == 4
    assert_holds_just(job, rivals)

    assert crashing_after_each_write(remove, job, [newest]) == 5
    del rivals[newest]
    assert_holds_just(job, rivals)

    folder = str(tmp_path)
    assert "removed earlier" in ingest(job, [folder])[1].note
    assert Ledger(job.warehouse, job.settings.ingest).is_due(*inputs.find([newest]))
    assert {report.status for report in remove(job, [folder])} == {"removed"}
    assert_holds_just(job, {})
    assert rows(job, FILES) == []
    with pytest.raises(WhyrecError, match="Nothing was ingested from"):
        remove(job, [oldest])


def test_new_settings_replace_a_files_rows_and_going_without_them_does_not(make_job, tmp_path):
    table = "user,item,rating,text,Mood\nu,i,4,Café,glad\nu,j,2,Bad,sad\nv,j,3,Fine,sad\n"
    write(tmp_path / "windows.csv", table.encode("cp1252"), 1)
    write(tmp_path / "clean.csv", "user,item,rating,text,Mood\nw,i,5,Née,glad\n", 1)
    job = make_job()
    note = ingest(job, [str(tmp_path)])[1].note
    assert r"1 for wrong bytes such as \xe9 (see ingest.encoding); unused columns: Mood" in note

    home = job.settings.home
    mended = make_job("ingest.encoding=cp1252", home=home)
    ledger = Ledger(mended.warehouse, mended.settings.ingest)
    assert list(map(ledger.is_due, inputs.find([str(tmp_path)]))) == [False, True]

    mended = make_job("ingest.encoding=cp1252", "ingest.contexts=['Mood']", home=home)
    ingest(mended, [str(tmp_path / "windows.csv")])
    assert {report.status for report in ingest(job, [str(tmp_path)])} == {"unchanged"}
    sad = [("mood", "sad")]
    assert rows(job, REVIEWS, "text", "context") == [
        ("Bad", sad),
        ("Café", [("mood", "glad")]),
        ("Fine", sad),
        ("Née", []),
    ]
    assert rows(job, REJECTS) == []


def test_a_feed_that_breaks_or_falls_silent_is_caught(make_job, tmp_path):
    job = make_job("ingest.max_quiet_nights=3")
    monday = write(tmp_path / "monday.json", lines(*(yelp(n, stars=5) for n in range(60))), 1)
    with ThreadPoolExecutor() as pool:  # two runs at once take turns
        runs = pool.map(ingest, [job] * 2, [[monday]] * 2)
        assert sorted(report.status for (report,) in runs) == ["ingested", "unchanged"]
    write(tmp_path / "null.json", lines(*(yelp(n, stars=5, text=None) for n in range(60))), 2)
    write(tmp_path / "shifted.json", lines(*(yelp(n, stars=4) for n in range(60, 120))), 2)
    before = versions(job)
    _, null, shifted = ingest(job, [str(tmp_path)])
    assert (null.status, shifted.status, versions(job)) == ("refused", "refused", before)
    assert "text turned null" in null.note
    assert "scale has shifted" in shifted.note

    assert ingest(job, [monday])[0].status == "unchanged"
    ledger = Ledger(job.warehouse, job.settings.ingest)
    ledger.save([replace(ledger.entries[monday], ingested_at=ledger.now - timedelta(days=3))])
    with pytest.raises(WhyrecError, match="No new input for 3 nights"):
        ingest(job, [monday])

    trusting = make_job("ingest.check_drift=false", home=job.settings.home)
    assert counts(*ingest(trusting, [shifted.path])) == (60, 60, 0, 0, 0)


HEADER = "review_id,user,item,rating,text,date,trip_type\n"


def test_reviews_that_share_an_id_stay_apart_through_edits_and_removal(job, tmp_path):
    def load(name, age, *records):
        return counts(*ingest(job, [write(tmp_path / name, HEADER + "\n".join(records), age)]))

    def held():
        return {text: id_ for id_, text in rows(job, REVIEWS, "review_id", "text")}

    same_day = ",u,i,5,Breakfast,2020-01-02,", ",u,i,5,Dinner,2020-01-02,"
    assert load("a.csv", 1, "1,u,i,4,A,,", *same_day) == (3, 3, 0, 0, 0)
    assert load("b.csv", 2, "1,v,j,4,B,,", same_day[1]) == (2, 1, 0, 1, 0)
    ids = held()
    assert (ids["A"], ids["B"][:2]) == ("1", "1~")

    remove(job, [str(tmp_path / "a.csv")])
    assert load("b.csv", 3, "1,v,j,4,Edited,,", ",u,i,1,Cold,2020-01-02,") == (2, 0, 2, 0, 0)
    assert held() == {"Edited": ids["B"], "Cold": ids["Dinner"]}
    assert dict(rows(job, FILES, "path", "is_whole"))[str(tmp_path / "b.csv")]
    assert load("b.csv", 4, "1,w,j,4,Next night,,") == (1, 1, 0, 0, 0)
    assert not dict(rows(job, FILES, "path", "is_whole"))[str(tmp_path / "b.csv")]


def test_what_0_2_stored_keeps_its_id_and_what_it_merged_comes_back(job, tmp_path):
    records = [
        "1,u,k,4,Site A,,",
        ",Guest,i,4,Lost,2020-01-02,",
        ",Guest,i,4,Fine,2020-01-02,",
        ",u,i,4,Fine,2020-01-02 23:30:00 PST,",
        ",u,i,4,Fine,,En pareja",
        "#NAME?,w,i,4,Lost,,",
        "#NAME?,v,i,4,Fine,,",
    ]
    dump = write(tmp_path / "a.csv", HEADER + "\n".join(records), 1)

    def form(id_, user, item="i", text="Fine", at=None, file=dump):
        cells = (id_, user, item, 4, None, text, at, [], file, datetime.now(UTC), 0)
        return dict(zip(REVIEWS.schema.names, cells, strict=True))

    site_b = form("1", "x", "j", "Site B", file="b.csv")
    stored = [
        site_b,
        form("6fb2eef73d30687ad45d", "Guest", at=datetime(2020, 1, 2, tzinfo=UTC)),
        form("91ea6e05013f889c24f9", "u", at=datetime(2020, 1, 2, 23, 30, tzinfo=UTC)),
        form("8ecc9ef467f3446f17a1", "u"),
        form("#NAME?", "v"),
    ]
    for table, forms in {REVIEWS: stored, REVIEW_FORMS: [site_b, form("1", "u", "k")]}.items():
        job.warehouse.create(table)
        job.warehouse.overwrite(table, pa.Table.from_pylist(forms, table.schema))

    assert counts(*ingest(job, [dump])) == (7, 3, 3, 1, 0)
    texts = dict(rows(job, REVIEWS, "review_id", "text"))
    assert [texts.pop(row["review_id"]) for row in stored] == ["Site B", *["Fine"] * 4]
    assert sorted(texts.values()) == ["Lost", "Lost", "Site A"]
    assert rows(job, REVIEW_FORMS, "review_id", "user_id") == [("1", "x")]
    copy = write(tmp_path / "copy.csv", HEADER + "\n".join(records), 2)
    assert counts(*ingest(job, [copy])) == (7, 0, 0, 7, 0)


def test_cities_of_one_name_are_two_destinations(job, tmp_path):
    places = [("Portland", "OR"), ("Portland", "Maine"), ("Honolulu", "HI")]
    listed = (business(at, city=city, state=state) for at, (city, state) in enumerate(places))
    ingest(job, [write(tmp_path / "places.json", lines(*listed), 1)])
    assert rows(job, ITEMS, "city") == [("Honolulu",), ("Portland, ME",), ("Portland, OR",)]


def test_each_fact_comes_from_the_newest_file_that_states_it(job, tmp_path):
    listed = business(1, latitude=33.4, longitude=-112, attributes={"RestaurantsPriceRange2": "2"})
    ingest(job, [write(tmp_path / "old.json", lines(listed, business(2)), 1)])
    newer = business(1, latitude=200, longitude=5, attributes={"WiFi": "u'free'"})
    assert counts(*ingest(job, [write(tmp_path / "new.json", lines(newer), 2)])) == (1, 0, 1, 0, 0)
    assert rows(job, ITEMS, "item_id", "price", "latitude", "longitude", "attributes") == [
        ("b1", 2, 33.4, -112, [("WiFi", "free")]),
        ("b2", None, None, None, None),
    ]


def test_a_released_workspace_rereads_only_item_files_once_and_as_it_did(spark, tmp_path):
    shutil.unpack_archive(RELEASED / "workspace-0.2.0.tar.xz", tmp_path)
    job = SparkJob(load(home=tmp_path))
    table = "Code,name,price\n1000,Café,$80\n".encode("cp1252")
    paths = [write(tmp_path / "items.csv", table, 2e9), write(tmp_path / "r.json", "not read", 1)]
    ledger = Ledger(job.warehouse, job.settings.ingest)
    stored = next(iter(ledger.entries.values()))
    given = json.loads(stored.settings) | {"encoding": "cp1252", "columns": {"item_id": "Code"}}
    earlier = [{"layout": "items table", "settings": json.dumps(given)}, {"layout": "Yelp reviews"}]
    ledger.save(
        replace(stored, path=file.path, fingerprint=file.fingerprint, **its_own)
        for file, its_own in zip(inputs.find(paths), earlier, strict=True)
    )

    assert [report.status for report in ingest(job, paths)] == ["ingested", "unchanged"]
    first, second, *_ = rows(job, ITEMS, "item_id", "name", "city", "price")
    assert first == ("1000", "Café", "Lisbon", 80)
    assert second == ("1001", "Oslo Harbour Inn", "Oslo", None)
    assert [report.status for report in ingest(job, paths)] == ["unchanged", "unchanged"]


def test_every_record_of_the_real_hotels_is_accounted_for(job, real_data):
    reports = ingest(job, [str(real_data / "hotels")])
    read, added, updated, repeated, rejected = map(sum, zip(*map(counts, reports), strict=True))
    assert (read, added + repeated, updated, rejected) == (50_316, 50_316 - 725, 0, 725)
    assert len(rows(job, REVIEWS, "review_id")) == added
    assert len(rows(job, REJECTS, "reason")) == rejected
    cities = {city for (city,) in rows(job, ITEMS, "city")}
    assert cities == {"Amsterdam", "Boston", "Honolulu", "San Francisco", "Seattle"}
