"""The report, from tables written without Spark."""

import json
import os
import re
import shutil
import sys
from datetime import UTC, date, datetime, timedelta
from html.parser import HTMLParser

import pyarrow as pa
import pytest
from click.testing import CliRunner

from tests.support.releases import RELEASED
from tests.support.warehouses import seal
from whyrec import tables
from whyrec.cli import main
from whyrec.errors import WhyrecError
from whyrec.report import render
from whyrec.settings import load
from whyrec.storage.warehouse import Warehouse

MARKUP = "\"'></q><script>x</script><img src=x>{{ 7 * 7 }}&amp;"
DAY, MOMENT = date(2024, 5, 1), datetime(2024, 5, 1, tzinfo=UTC)
SHOWN = [
    *(tables.REVIEWS, tables.MENTIONS, tables.FILES, tables.REJECTS, tables.FEATURE_WEIGHTS),
    *(tables.LEADERBOARD, tables.PROMOTIONS, tables.RECOMMENDATIONS),
    *(tables.OUTCOMES, tables.ITEM_CHANGES, tables.ITEM_PROFILES),
]


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.structure, self.pieces = [], []
        self.feed(html)
        self.text = " ".join(" ".join(self.pieces).split())

    def handle_starttag(self, tag, attributes):
        self.structure.append((tag, *dict(attributes)))

    def handle_data(self, data):
        self.pieces.append(data)


def filler(kind, text):
    """A value of any declared type, with `text` wherever text can go."""
    if pa.types.is_struct(kind):
        return {field.name: filler(field.type, text) for field in kind}
    if pa.types.is_list(kind):
        return [filler(kind.value_type, text)]
    if pa.types.is_map(kind):
        return {}
    return {tables.TEXT: text, tables.DATE: DAY, tables.TIME: MOMENT, tables.BOOL: True}.get(
        kind, 1
    )


def write(settings, table, changes=({},), text="plain"):
    row = {column.name: filler(column.type, text) for column in table.columns}
    row |= {name: "m" for name in ("snapshot", "model") if name in row}
    if table is tables.LEADERBOARD:
        row |= {"metric": "ndcg", "protocol": json.dumps({"split": text})}
    rows = pa.Table.from_pylist([row | change for change in changes], table.schema)
    Warehouse.of(settings).append(table, rows)
    if table is tables.FEATURE_WEIGHTS:
        seal(Warehouse.of(settings), "m", as_of=DAY)


def page_of(home, text):
    settings = load("test", home=home)
    for table in SHOWN:
        write(settings, table, text=text)
    return render(settings)


def nights(size):
    days = (MOMENT + timedelta(n) for n in range(size))
    return [{"reviews_after": day, "reviews_until": day} for day in days]


def text_of(settings, now=MOMENT):
    return Page(render(settings, now)).text


def scored(settings, model="grounded", **changes):
    """As if `score` had ended at MOMENT."""
    basis = json.dumps({"version": 1, "as_of": str(changes.pop("as_of", DAY))})
    entry = {"table_name": "recommendations", "part": model, "basis": basis}
    write(settings, tables.STAGE_STATE, [entry | changes])


@pytest.fixture
def settings(tmp_path):
    return load("test", home=tmp_path)


def test_markup_in_any_column_stays_text(tmp_path):
    plain, marked = (Page(page_of(tmp_path / str(len(t)), t)) for t in ("plain", MARKUP))
    assert marked.structure == plain.structure
    whole = plain.text.count(" plain") - 1  # a file's path is shown without its start
    assert marked.text.count(MARKUP) == whole > 20


def test_the_page_loads_nothing_and_runs_nothing(tmp_path):
    html = page_of(tmp_path, "plain")
    assert not {"script", "link", "img", "iframe"} & {tag for tag, *_ in Page(html).structure}
    assert not re.search(r"https?:|url\(|@import|src=|href=\"[^#]", html)
    assert "default-src 'none'" in html


@pytest.mark.parametrize("table", SHOWN, ids=lambda table: table.name)
def test_any_table_may_be_the_only_one_empty_or_with_nulls(settings, table):
    Warehouse.of(settings).create(table)
    assert "No recommendations yet" in render(settings)
    write(settings, table, [{each.name: None for each in table.columns if each.nullable}])
    assert "None" not in Page(render(settings)).text


def test_the_page_stays_small_whatever_the_data(tmp_path):
    ours = {"status": "refused", "layout": "CSV", "outcome": "rejected", "checks": []}
    many = [
        {"path": f"gone/{n}", "context": str(n % 50), "feature": str(n), "user_id": str(n % 100)}
        | ours
        for n in range(1000)
    ]
    settings = load("test", home=tmp_path)
    for table in (tables.FILES, tables.FEATURE_WEIGHTS, tables.PROMOTIONS, tables.RECOMMENDATIONS):
        write(settings, table, many, "long " * 400)
    items = [{"item_id": str(n)} for n in range(1000)]
    for table in (tables.ITEM_PROFILES, tables.ITEM_CHANGES):
        write(settings, table, items, "long " * 400)
    write(settings, tables.OUTCOMES, nights(1000))
    html = render(settings)
    assert len(html) < 100_000
    assert all(
        each in html for each in ("6 largest of 50.", "12 most pressing of 1,000.", "995 more")
    )


def test_the_figures_are_those_of_the_tables(settings):
    write(settings, tables.REVIEWS, [{"rating": 5}, {"rating": 4}, {"rating": 4, "user_id": None}])
    write(settings, tables.REJECTS, [{"reason": "no rating", "detail": "n/a"}] * 2)
    praise = [("business", "wifi", 30), ("business", "pool", 10), ("family", "pool", 40)]
    weights = [{"context": c, "feature": f, "support": n} for c, f, n in praise]
    write(settings, tables.FEATURE_WEIGHTS, weights)
    board = {"p_value": 0.01, "error": None}
    older = board | {"model": "stale", "compared_at": datetime(2020, 1, 1, tzinfo=UTC)}
    second = board | {"model": "popular", "place": 2, "value": 0.01}
    write(settings, tables.LEADERBOARD, [older, second, board | {"model": "ease", "value": 0.06}])

    text = Page(render(settings)).text

    assert "4.33 mean stars" in text
    assert "a user 66.7%" in text
    assert "no rating 2 1 n/a" in text
    assert "business wifi 30 · only pool 10 · ×0.2 family pool 40 · ×4.0" in text  # noqa: RUF001
    assert "NDCG@10 ease * 0.0600 popular 0.0100" in text
    assert "stale" not in text


def test_the_command_says_where_the_page_is(settings):
    with pytest.raises(WhyrecError, match="Start with `whyrec run`"):
        render(settings)
    write(settings, tables.REVIEWS)
    result = CliRunner().invoke(main, ["report"], env={"WHYREC_HOME": str(settings.home)})
    (page,) = (settings.home / "reports").iterdir()
    assert (result.stdout, page.name) == (f"{page}\n", "test.html")


def test_health_comes_first_and_a_good_night_has_no_problems(settings):
    scored(settings)
    write(settings, tables.REVIEWS)
    html = render(settings, MOMENT + timedelta(hours=8))
    assert re.findall('<h2 id="(.*?)"', html)[:4] == ["health", "outcomes", "changes", "items"]
    assert "Health: no problems Model grounded ✓ Ran on time" in Page(html).text


@pytest.mark.parametrize(
    ("scoring", "decision", "verdict"),
    [
        ({"written_at": MOMENT - timedelta(hours=32)}, {}, "✗ Overdue: last scored 2 days ago"),
        ({"is_complete": False}, {}, "✗ Scoring is unfinished"),
        ({"as_of": date(2020, 1, 1)}, {}, "✗ Scored with an old cutoff"),
        ({"model": "other"}, {}, "✗ Never scored"),
        ({}, {"champion_after": 2}, "✗ Champion 2 is not served yet"),
        ({}, {"outcome": "rejected", "version": 2}, "! Ran; version 2 was rejected"),
        ({}, {"outcome": "approved", "version": 2}, "! Ran; version 2 awaits a person"),
    ],
)
def test_a_model_says_what_became_of_its_night(settings, scoring, decision, verdict):
    scored(settings, **scoring)
    write(settings, tables.PROMOTIONS, [{"model": "grounded"} | decision])
    assert f"Model grounded {verdict}" in text_of(settings)


def test_only_a_run_that_was_due_is_missed(tmp_path, monkeypatch):
    weekly = load("test", home=tmp_path, overrides=["schedule='0 0 * * 3'"])
    scored(weekly)
    scored(weekly, "retired")
    assert "grounded ✓" in text_of(weekly, MOMENT + timedelta(6))
    assert "grounded ✗ Overdue" in (late := text_of(weekly, MOMENT + timedelta(8)))
    assert "retired ! Overdue" in late
    monkeypatch.setitem(sys.modules, "croniter", None)  # as without Airflow
    assert "grounded ✗ Overdue" in text_of(weekly, MOMENT + timedelta(2))


@pytest.mark.parametrize(
    ("reviews", "verdict"),
    [
        ([{}], "✓ Fresh"),
        ([{"reviewed_at": None}], "✓ Arriving"),
        ([{"ingested_at": MOMENT - timedelta(9)}], "✗ Stale: last arrival 9 days ago"),
        ([{"reviewed_at": MOMENT - timedelta(40)}], "✗ Stale: newest review 40 days ago"),
        (
            [{"source_file": "a/b", "ingested_at": MOMENT - timedelta(n)} for n in (4, 5, 6)],
            "✗ Stale: 1 quiet input",
        ),
    ],
)
def test_stale_data_is_flagged(settings, reviews, verdict):
    write(settings, tables.REVIEWS, reviews)
    assert f"Data {verdict}" in text_of(settings)


def test_the_records_add_up(settings):
    """`forget` has taken one of a's rejects, and b's second version was refused."""
    profile = {"reviews": 6, "no rating": 3, "forgotten": 1}
    files = [
        {"path": "a", "read": 10, "rejected": 2, "profile": profile},
        {"path": "s3://in/b", "read": 0, "rejected": 0, "profile": {"reviews": 3}},
        {"path": "items", "read": 7, "rejected": 0},
    ]
    write(settings, tables.FILES, files)
    sources = ["a"] * 4 + ["s3://in/b"] * 3 + ["unlisted"]
    write(settings, tables.REVIEWS, [{"source_file": each} for each in sources])
    write(settings, tables.REJECTS, [{"source_file": "a"}] * 2)
    assert (
        "17 records read + 4 kept from earlier readings = 8 reviews stored + 2 repeats "
        "+ 2 rejected + 7 item descriptions + 2 of erased users"
    ) in text_of(settings)


def test_a_refused_file_is_named_with_its_cause_until_it_is_taken_out(settings):
    (dump := settings.home / "bad.csv").touch()
    write(settings, tables.FILES, [{"path": str(dump), "status": "refused", "note": "cut short"}])
    assert f"✗ 1 file refused {dump.parent.name}/bad.csv: cut short" in text_of(settings)
    dump.unlink()
    assert "✓ Nothing refused" in text_of(settings)


def test_outcomes_are_drawn_beside_the_baseline_and_pooled_by_users(settings):
    figures = [{"users": 1, "ndcg": 0.4}, {"users": 3, "ndcg": 0.2}]
    rows = [a | b | {"baseline_ndcg": 0.1} for a, b in zip(nights(2), figures, strict=True)]
    write(settings, tables.OUTCOMES, rows)
    html = render(settings)
    assert re.findall('<circle cx=".*?" cy="(.*?)"', html) == ["75.0%", "75.0%", "0.0%", "50.0%"]
    assert "NDCG@10 0.2500 against 0.1000" in Page(html).text


def test_changes_for_the_worse_lead_and_stories_have_dated_quotes(settings):
    sizes = {"Rex": 3, "Lux": 2, "Inn": 1}
    items = [{"item_id": n.lower(), "name": n, "reviews": size} for n, size in sizes.items()]
    write(settings, tables.ITEM_PROFILES, items)
    rose = {"earlier_share": 0.1, "recent_share": 0.5}
    changes = [{"item_id": "lux", "p_value": 0}, {"item_id": "inn", "polarity": -1}]
    write(settings, tables.ITEM_CHANGES, [rose | each for each in changes])
    text = text_of(settings)
    assert "Inn plain worse 1 1 Lux plain better" in text
    assert re.findall(r"(\w+) plain · \d review", text) == ["Inn", "Lux", "Rex"]
    assert len(re.findall(r"Rivals \w+ for the plain: \d of \d. plain 2024-05-01", text)) == 3


def test_contexts_with_no_difference_take_one_line(settings):
    kinds = [{"category": name, "is_distinctive": False} for name in ("month", "day_of_week")]
    write(settings, tables.FEATURE_WEIGHTS, kinds)
    text = text_of(settings)
    assert "praises No difference beyond chance by day_of_week, month. Promotions" in text


def test_undated_data_says_so(settings):
    write(settings, tables.REVIEWS, [{"reviewed_at": None}])
    quote = filler(tables.QUOTE, "plain") | {"reviewed_on": None}
    write(settings, tables.RECOMMENDATIONS, [{"evidence": [quote]}])
    text = text_of(settings)
    assert text.count("The reviews are undated") == 2
    assert "1.0 stars predicted plain + plain plain undated" in text


def test_a_workspace_from_0_2_0_needs_no_rescoring(tmp_path):
    shutil.unpack_archive(RELEASED / "workspace-0.2.0.tar.xz", tmp_path)
    html = render(load("hotels", home=tmp_path))
    text = Page(html).text
    assert all(each in text for each in ("Serves version 2", "No changes", "No stories yet"))
    assert re.search(r'</q> <small class="short">20\d\d-', html)
    assert "undated" not in text


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    names = filter(None, (os.environ.get("CHROMIUM"), "chromium", "chromium-browser"))
    if not (program := next(filter(None, map(shutil.which, names)), None)):
        pytest.skip("no Chromium: run scripts/ensure-chromium, or set CHROMIUM to one")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


SQUEEZED = """() => [...document.querySelectorAll("td, p, blockquote, h4, .bars > span")]
    .filter(each => {
        const {width, height} = each.getBoundingClientRect();
        const wraps = height > 30 && getComputedStyle(each).whiteSpace != "nowrap";
        return wraps && each.innerText && width < 130;
    }).map(each => each.outerHTML.slice(0, 80))"""


@pytest.fixture(scope="module", params=["Some words of a review, " * 20, "w" * 500], ids=len)
def crowded(request, tmp_path_factory):
    """Every section and every column of figures, with long text."""
    settings = load("test", home=tmp_path_factory.mktemp("home"))
    profile = {"reviews": 7_000_000, "forgotten": 1_000}
    special = {
        tables.FILES: [{"status": "refused", "read": 9_000_000, "profile": profile}],
        tables.REVIEWS: [{}, {"source_file": "unlisted"}],
        tables.PROMOTIONS: [{"outcome": "moved_by_hand", "checks": []}],
        tables.OUTCOMES: nights(40),
    }
    for table in SHOWN:
        write(settings, table, special.get(table, [{}]), request.param)
    return render(settings)


@pytest.mark.parametrize("width", [1280, 920, 375, 320])
def test_in_a_browser_nothing_scrolls_sideways_or_is_squeezed(browser, crowded, width):
    with browser.new_page(viewport={"width": width, "height": 800}) as page:
        page.set_content(crowded)
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.evaluate(SQUEEZED) == []
        assert page.locator(".check").first.bounding_box()["y"] < 300
        assert page.locator(".chart svg").bounding_box()["width"] > 180
