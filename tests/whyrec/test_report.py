"""The report, from tables written without Spark."""

import json
import re
from datetime import UTC, date, datetime
from html.parser import HTMLParser

import pyarrow as pa
import pytest
from click.testing import CliRunner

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


@pytest.fixture
def settings(tmp_path):
    return load("test", home=tmp_path)


def test_markup_in_any_column_stays_text(tmp_path):
    plain, marked = (Page(page_of(tmp_path / str(len(t)), t)) for t in ("plain", MARKUP))
    assert marked.structure == plain.structure
    whole = plain.text.count(" plain") - 1  # a file's path is shown without its start
    assert marked.text.count(MARKUP) == whole > 12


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
        {"path": str(n), "context": str(n % 50), "feature": str(n), "user_id": str(n % 100)} | ours
        for n in range(1000)
    ]
    settings = load("test", home=tmp_path)
    for table in (tables.FILES, tables.FEATURE_WEIGHTS, tables.PROMOTIONS, tables.RECOMMENDATIONS):
        write(settings, table, many, "long " * 400)
    html = render(settings)
    assert len(html) < 100_000
    assert "The 12 largest of 50." in html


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

    assert "4.33 mean stars 2 rejected records" in text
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
