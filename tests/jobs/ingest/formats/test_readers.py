"""Files as people save, pack and damage them."""

import bz2
import gzip
import io
import json
import lzma
import tarfile
from compression import zstd
from datetime import UTC, datetime
from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.dumps import lines, parse, parse_content, yelp, zipped
from tests.support.layouts import AMAZON_2013, DAT_2009, LAYOUTS
from tests.support.workbooks import workbook
from whyrec.errors import WhyrecError
from whyrec.jobs.ingest.formats import json_records
from whyrec.jobs.ingest.formats.streams import MAX_RECORD_CHARACTERS
from whyrec.jobs.ingest.parsing import inputs

RECORDS = [
    yelp(1, stars=4.5, text='Café, "nice"', date="2020-01-15"),
    yelp(2, text="Two\nlines", date="2020-02-03"),
]
LINES = lines(*RECORDS)
HEADER = "review_id,user_id,business_id,stars,text,date\n"
ROWS = 'r1,u1,b1,4.5,"Café, ""nice""",2020-01-15\nr2,u2,b2,4,"Two\nlines",2020-02-03\n'
CSV = HEADER + ROWS
SHEET = [list(RECORDS[0]), *(list(record.values()) for record in RECORDS)]


def tarred(files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content.encode())
            archive.addfile(member, io.BytesIO(content.encode()))
    return buffer.getvalue()


def parquet(records):
    pq.write_table(pa.Table.from_pylist(records), buffer := io.BytesIO())
    return buffer.getvalue()


def dated(first, second):
    return CSV.replace("2020-01-15", first).replace("2020-02-03", second)


SAME = {
    "array": json.dumps(RECORDS),
    "array, a record a line": "[\n" + ",\n".join(LINES.splitlines()) + "\n]",
    "indented objects": "\n".join(json.dumps(record, indent=2) for record in RECORDS),
    "wrapped": json.dumps({"count": 2, "data": RECORDS}, indent=1),
    "reviews with a list of their own": lines(*(record | {"items": []} for record in RECORDS)),
    "Python literals": "\n".join(map(repr, RECORDS)),
    "joined files with marks": "".join(f"\ufeff{line}\r\n\r\n" for line in LINES.splitlines()),
    "no last line end": LINES.strip(),
    "gzip": gzip.compress(LINES.encode()),
    "bzip2": bz2.compress(CSV.encode()),
    "xz": lzma.compress(CSV.encode()),
    "zstd": zstd.compress(CSV.encode()),
    "xlsx": workbook({"Notes": [["Exported on Monday"]], "Reviews": SHEET, "Empty": []}),
    "xlsx in zip": zipped({"a.xlsx": workbook({"Reviews": [["Our reviews"], [], *SHEET]})}),
    "zip": zipped({"a/reviews.csv": CSV, "__MACOSX/a/._reviews.csv": "\0\5", "a/.DS_Store": "x"}),
    "tar.gz in zip": zipped({"all.tar": gzip.compress(tarred({"./reviews.json": LINES}))}),
    "Parquet": parquet([r | {"date": datetime.fromisoformat(r["date"])} for r in RECORDS]),
    "Parquet in zip": zipped({"part.parquet": parquet(RECORDS)}),
    "CSV": CSV,
    "mark and CRLF": "\ufeff" + CSV.replace("\n", "\r\n"),
    "semicolons and decimal commas": CSV.replace(",", ";").replace("é;", "é,").replace(".5", ",5"),
    "tabs": CSV.replace(",", "\t").replace("é\t", "é,"),
    "header case": HEADER.upper().replace("_", " ") + ROWS,
    "title and blank rows": f"sep=,\nOur reviews,,\n\n{HEADER}\n,,,,,\n{ROWS}  \n",
    "repeated header": CSV.replace("r2,", f"{HEADER}r2,"),
    "trailing separator": HEADER.replace("\n", ",\n") + ROWS.replace("15\n", "15,\n"),
    "ratings in words": CSV.replace("4.5", "4.5 out of 5 stars").replace(",4,", ",4/5,"),
    "rated": CSV.replace("4.5", "Rated 4.5 out of 5").replace(",4,", ",4-star rating,"),
    "ratings in German": CSV.replace("4.5", '"4,5 von 5 Sternen"').replace(",4,", ",★★★★☆,"),
    "named zones": dated("2020-01-15 09:00:00 JST", "Mon Feb 3 01:00:00 CET 2020"),
    "zones by place": dated("Jan 15 2020 12:00 AM Europe/London", "2020-02-03T09:00[Asia/Tokyo]"),
    "UTC by name": dated("2020-01-15 00:00:00 UTC", "Mon 03 Feb 2020 00:00:00 GMT"),
    "a scale with a decimal": CSV.replace("4.5", "4.5/5.0"),
    "zip with Windows' hidden files": zipped({"a.csv": CSV, "Thumbs.db": "x", "desktop.ini": "x"}),
    "an empty list before the reviews": json.dumps({"items": [], "reviews": RECORDS}),
    "under an item with an average": json.dumps(
        {"sku": "b", "author": "Ann", "title": "Dune", "rating": 3.3, "reviews": RECORDS}
    ),
    "offsets from GMT": dated(
        "Wed Jan 15 2020 02:00:00 GMT+0200 (EET)", "2020-02-03 05:30 UTC+05:30"
    ),
    "day first": dated("15/01/2020", "03/02/2020"),
    "month first": dated("1/15/20", "2/3/20"),
    "hyphens that show the year last": dated("01-15-20", "02-03-20"),
    "hyphens and whole years": dated("15-01-2020", "03-02-2020"),
    "dots": dated("15.01.2020", "03.02.2020"),
    "words": dated("15 January 2020", "Reviewed in Canada on Feb 3 2020"),
    "spreadsheet days": dated("43845", "43864"),
    "digits": dated("20200115", "1580688000.0"),
}


@pytest.fixture
def read(tmp_path):
    return partial(parse_content, tmp_path)


@pytest.mark.parametrize("form", SAME)
def test_saved_another_way_it_gives_the_same_rows(read, form):
    clean, found = read(LINES), read(SAME[form])
    assert [review["text"] for review in clean.reviews] == ['Café, "nice"', "Two\nlines"]
    assert (found.refusal, found.rejects, found.reviews) == ("", [], clean.reviews)


REFUSED = {
    "half a line": (LINES[:-20], "cut short"),
    "half an array": (json.dumps(RECORDS)[:-20], "cut short"),
    "an array without its end": (json.dumps(RECORDS)[:-1], "cut short"),
    "a broken array": (json.dumps(RECORDS).replace('"r1",', '"r1"'), "broken in the value at"),
    "half a quoted cell": (CSV[:-16], "line 3"),
    "half a row": (CSV + "r3,u3", "cut short"),
    "half a block": (DAT_2009 + "<Author>bo\n<Content>It wa", "cut short"),
    "half a gzip": (SAME["gzip"][:-9], "cut short"),
    "half a bzip2": (SAME["bzip2"][:-9], "cut short"),
    "half a zstd": (SAME["zstd"][:-9], "cut short"),
    "a damaged workbook": (zipped({"xl/workbook.xml": "<"}), "damaged"),
    "a workbook of notes": (workbook({"Notes": [["Late"]]}), "in sheet Notes, it has no known"),
    "a sheet that lacks a rating": (
        workbook({"Ours": SHEET, "Theirs": [["user", "item", "mood"]]}),
        "ingest.columns.rating",
    ),
    "an unknown packing": (b"7z\xbc\xaf\x27\x1c\0\4\x8d\1\2\x10", "it is not text"),
    "a zone of several countries": (dated("2020-01-15 10:00 IST", ""), "ingest.time_zones"),
    "half a zip": (SAME["zip"][:-40], "cut short"),
    "a tar cut between members": (tarred({"a.json": LINES, "b.json": LINES})[:1024], "cut short"),
    "half a Parquet file": (SAME["Parquet"][:-20], "cut short"),
    "prose": ("Dear all,\nthe dump is late.\n", "no known layout"),
    "reviews that resemble check-ins": ("business_id,grade,date\nb,4,2020-01-15\n", "no known"),
    "other JSON": (lines({"sensor": 1, "value": 2}), "sensor, value"),
    "a stranger in an archive": (zipped({"a.json": LINES, "b.txt": "x"}), "in b.txt, it has no"),
    "a workbook": (zipped({"[Content_Types].xml": ""}), "save the sheet as CSV"),
    "UTF-16": (CSV.encode("utf-16"), "ingest.encoding"),
    "ambiguous dates": (dated("01/02/2020", "Mon 03/02/2020"), "ingest.day_first"),
    "a short year at either end": (dated("21-03-04", "20-01-15"), "year first or last"),
    "a short year, and a day like its month": (dated("03-03-04", "03-03-04"), "year first or last"),
    "both orders": (dated("15/01/2020", "02/23/2020"), "ingest.day_first"),
    "a column twice": (HEADER.replace("date", "text") + ROWS, "two columns are named 'text'"),
    "deep nesting": (LINES + '{"a":' + "[" * 10**6 + "]" * 10**6 + "}\n", "nested too deeply"),
    "deep nesting in an array": ("[" * 10**6, "nested too deeply"),
}


@pytest.mark.parametrize("fault", REFUSED)
def test_a_refusal_names_the_cause(read, fault):
    content, cause = REFUSED[fault]
    assert cause in read(content).refusal


@pytest.mark.parametrize(
    ("start", "filler"),
    [
        (LINES + '{"a": "', "x"),
        ('[{"a": "', "x"),
        (CSV + '"', "x" * 999 + "\n"),
        (AMAZON_2013, "x"),
    ],
    ids=["lines", "array", "CSV", "blocks"],
)
def test_a_record_past_the_limit_is_refused(read, start, filler):
    content = start + filler * (MAX_RECORD_CHARACTERS // len(filler) + 1)
    assert "a record is longer than" in read(content).refusal


def test_records_far_beyond_real_ones_are_read(read):
    nested = json.loads("[" * 200 + "]" * 200)
    (review,) = read(lines(yelp(1, text="x" * 2_000_000, extra=nested))).reviews
    assert len(review["text"]) == 2_000_000


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"stars": 0}, "rating out of range"),
        ({"stars": 50}, "rating out of range"),
        ({"stars": None}, "no rating"),
        ({"stars": float("nan")}, "no rating"),
        ({"stars": True}, "bad rating"),
        ({"stars": "4/10"}, "bad rating"),
        ({"stars": "4" + " " * 100_000 + "x"}, "bad rating"),
        ({"date": -1}, "bad date"),
        ({"date": 0}, "bad date"),
        ({"date": "March 3"}, "bad date"),
        ({"date": "2020-02-30"}, "bad date"),
        ({"date": "1.58E+09"}, "bad date"),
        ({"date": "3 Jan 2020 10:00 +9900"}, "bad date"),
        ({"date": "2025-06-03"}, "future date"),
        ({"business_id": " "}, "no item"),
        ({"business_id": "#NAME?"}, "bad id"),
        ({"stars": 10**400}, "rating out of range"),
        ({"date": "2020-01-15 10:00 Mars/Olympus"}, "bad date"),
        ({"business_id": "9.78E+12"}, "bad id"),
        ({"text": ["a"]}, "bad text"),
        ({"text": "half an emoji \ud83d"}, "wrong bytes"),
    ],
)
def test_a_bad_record_is_rejected_alone(read, changes, reason):
    found = read(lines(yelp(1), yelp(2, **changes), yelp(3)))
    assert [review["review_id"] for review in found.reviews] == ["r1", "r3"]
    (reject,) = found.rejects
    assert (reject["reason"], reject["user_id"]) == (reason, "u2")
    assert json.loads(reject["record"])["review_id"] == "r2"


def test_broken_lines_and_rows_are_kept_as_they_stood(read):
    for content, broken in [
        (f'{{"a": \n{LINES}[1]\n', ['{"a": ', "[1]"]),
        (f"{CSV}x,y\n", ["x,y"]),
    ]:
        found = read(content)
        assert len(found.reviews) == 2
        assert [(r["record"], r["reason"]) for r in found.rejects] == [
            (text, "broken record") for text in broken
        ]


def test_wrong_bytes_are_named_and_the_setting_mends_them(read):
    (reject,) = read(CSV.encode("cp1252")).rejects
    assert (reject["reason"], reject["detail"]) == ("wrong bytes", r"\xe9")
    for encoding in ("cp1252", "utf-16"):
        assert read(CSV.encode(encoding), encoding=encoding).reviews == read(CSV).reviews


def test_a_file_marked_as_utf8_is_not_garbled_by_another_encoding(read):
    assert "marked as UTF-8" in read("\ufeff" + CSV, encoding="cp1252").refusal
    assert read("\ufeff" + CSV, encoding="UTF8").reviews == read(CSV).reviews


def test_stray_quotes_cost_no_row_and_stay_out_of_ids(read):
    texts = ['"So so', "Fine", 'It is 12"', '"Great" value']
    rows = "".join(f"u{number}\ti\t4\t{text}\n" for number, text in enumerate(texts))
    assert [r["text"] for r in read("user\titem\trating\ttext\n" + rows).reviews] == texts
    (review,) = read('user,item,rating,text\n"u","i","4","A "fine" one"\n').reviews
    assert (review["user_id"], review["item_id"], review["rating"]) == ("u", "i", 4)


def test_without_a_header_the_first_rows_count(read):
    header = ["user", "item", "rating", "text", "date"]
    found = read('x,y\nu,i,4,"Two\nlines",2020-01-15\nv,i,4,One,2020-01-15\n', header=header)
    assert [review["text"] for review in found.reviews] == ["Two\nlines", "One"]
    assert [reject["record"] for reject in found.rejects] == ["x,y"]
    found = read("u;i;4;a, b, c, d, e;2020-01-15\nv;i;4;One;2020-01-15\n", header=header)
    assert len(found.reviews) == 2


def test_a_review_takes_its_item_from_its_document_but_not_the_average(read):
    item = {"product_id": "p", "title": "Blender", "rating": 4.2, "date": "2019-01-01"}
    (review,) = read(json.dumps(item | {"reviews": [{"user": "u", "stars": 1}]})).reviews
    found = [review[name] for name in ("item_id", "rating", "title", "reviewed_at")]
    assert found == ["p", 1, None, None]
    order = {"user": "u", "date": "2020-01-15", "items": [{"sku": "p", "stars": 1}]}
    assert read(json.dumps(order)).reviews[0]["reviewed_at"] == datetime(2020, 1, 15, tzinfo=UTC)


def test_the_setting_decides_ambiguous_dates(read):
    for day_first, month in ((True, 2), (False, 1)):
        review = read(dated("01/02/2020", "03/02/2020"), day_first=day_first).reviews[0]
        assert review["reviewed_at"] == datetime(2020, month, 3 - month, tzinfo=UTC)


def test_the_setting_puts_a_short_year_last(read):
    assert read(dated("15-01-20", "03-02-20"), day_first=True).reviews == read(CSV).reviews


@pytest.mark.parametrize("written", ["2020-01-02 23:30:00 PST", "Jan 3, 2020 2:30 AM ET"])
def test_a_zone_behind_utc(read, written):
    (review,) = read(lines(yelp(1, date=written))).reviews
    assert review["reviewed_at"] == datetime(2020, 1, 3, 7, 30, tzinfo=UTC)


def test_the_setting_places_a_zone(read):
    content = dated("2020-01-15 05:30 IST", "2020-02-03 08:00 CST")
    zones = {"IST": "Asia/Kolkata", "CST": "Asia/Shanghai"}
    assert read(content, time_zones=zones).reviews == read(CSV).reviews


@pytest.mark.parametrize(
    "when", ["2 years ago", "Edited a year ago", "Yesterday at 10:00", "vor 3 Wochen", "3d"]
)
def test_a_relative_date_leaves_the_review_undated(read, when):
    found = read(dated(when, "2020-02-03"))
    assert [review["reviewed_at"] is None for review in found.reviews] == [True, False]
    assert found.summary.left_empty == {"relative dates": 1}


@pytest.mark.parametrize(
    "row", [",,Average,4.25,,\n", "Total,2,,8.5,,\n", "Grand total:,8.5", "Average rating,,,4,,"]
)
def test_a_totals_row_is_no_review(read, row):
    found = read(CSV + row)
    assert found.reviews == read(CSV).reviews
    assert [reject["reason"] for reject in found.rejects] == ["totals row"]
    assert not read(CSV + row, max_rejected=0).refusal


def test_an_item_may_be_named_total(read):
    assert len(read("item,user,rating,text\nTotal,7,4,Cheap\nTotal,bo,4,\n").reviews) == 2


def test_a_workbook_keeps_its_ids_and_its_own_encoding(read):
    rows = [["user", "item", "rating", "text"], [7, 12, 4, "Café"], [7, 1.2345678901234e18, 4, "x"]]
    found = read(workbook({"Reviews": rows, "Chart": [["Stars"]]}), encoding="cp1252")
    assert [(r["user_id"], r["item_id"], r["text"]) for r in found.reviews] == [("7", "12", "Café")]
    assert [reject["reason"] for reject in found.rejects] == ["bad id"]
    assert found.summary.skipped == ["sheet Chart (no known layout)"]


def test_an_archive_names_what_it_skips(read):
    tips = lines({"business_id": "b", "user_id": "u", "text": "Go", "compliment_count": 0})
    found = read(tarred({"tip.json": tips, "terms.pdf": "%PDF", "review.json": LINES}))
    assert found.summary.skipped == ["tip.json (Yelp tips)", "terms.pdf (a document)"]
    assert len(found.reviews) == found.summary.read == 2


def test_a_file_cut_into_pieces_gives_the_same_rows(read, tmp_path, monkeypatch):
    whole = read("\ufeff" + lines(*map(yelp, range(50))) + "oops\n" + lines(yelp(50)).strip())
    monkeypatch.setattr(inputs, "MIN_TASK_BYTES", 1)
    for cores in (2, 7, 60):
        assert len(inputs.plan(inputs.find([str(tmp_path)]), cores, "utf-8")) >= min(cores, 50)
        cut = parse(tmp_path / "dump", cores=cores)
        assert (cut.reviews, cut.rejects) == (whole.reviews, whole.rejects)
        assert cut.summary.read == 52


def test_an_array_is_read_across_any_chunk_boundary(read, monkeypatch):
    records = [record | {"seen": [True, None, -1.5e10, "\U0001f600"]} for record in RECORDS]
    whole = read(json.dumps(records)).reviews
    for size in range(1, 160, 3):
        monkeypatch.setattr(json_records, "_CHUNK_CHARACTERS", size)
        assert read(json.dumps(records)).reviews == whole


def test_finding_files(tmp_path):
    for name in ("a.json", "in/b.json", "in/.c.json", "in/d.json.part", ".git/e", "in/f [1].csv"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "in/loop").symlink_to(tmp_path)

    def found(*paths):
        files = inputs.find([f"{tmp_path}/{path}" for path in paths])
        return [file.path.removeprefix(f"{tmp_path}/") for file in files]

    assert found("", "a.json") == ["a.json", "in/b.json", "in/f [1].csv"]
    assert found("in/*.json*", "in/f [1].csv", "in/*.zip") == ["in/b.json", "in/f [1].csv"]
    for missing in ("nothing", "nothing/*.json"):
        with pytest.raises(WhyrecError, match="No such file"):
            found(missing)


def test_paths_match_files_that_are_gone():
    known = ["/in/a.json", "/in/2020/b.json", "/inbox/c.csv"]
    assert inputs.matching("/in", known) == inputs.matching("/in/**/*.json", known) == known[:2]
    assert inputs.matching("/in/*.json", known) == known[:1]


def is_accounted_for(found):
    return len(found.reviews) + len(found.items) + len(found.rejects) == found.summary.read


ANY_JSON = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.text(st.characters(codec=None), max_size=8)
    | st.text("0123456789-/.:+ TZe", max_size=24),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner, max_size=2)
    ),
    max_leaves=3,
)
FIELDS = [*yelp(1), "title", "name", "city", "categories", "is_open", "trip_type", "date_stayed"]


@settings(max_examples=200)
@given(st.lists(st.dictionaries(st.sampled_from(FIELDS), ANY_JSON, max_size=3), max_size=6))
def test_any_values_give_one_row_for_each_record(tmp_path_factory, changes):
    content = lines(yelp(0), *(yelp(1, **change) for change in changes))
    found = parse_content(tmp_path_factory.getbasetemp(), content, day_first=True)
    assert not found.summary.refusals
    assert found.summary.read == len(changes) + 1
    assert is_accounted_for(found)
    assert all(1 <= review["rating"] <= 5 and review["item_id"] for review in found.reviews)


SAMPLES = [*SAME.values(), *(content for content, _, _ in LAYOUTS.values())]


@settings(max_examples=600)
@given(st.sampled_from(SAMPLES), st.randoms(use_true_random=False), st.binary(max_size=4))
def test_damage_anywhere_is_refused_or_accounted_for(tmp_path_factory, content, random, noise):
    data = content if isinstance(content, bytes) else content.encode()
    at = random.randrange(len(data))
    damaged = data[:at] + noise + data[at + random.choice([0, 1, len(noise), 9, len(data)]) :]
    found = parse_content(tmp_path_factory.getbasetemp(), damaged)
    assert found.refusal or is_accounted_for(found)
