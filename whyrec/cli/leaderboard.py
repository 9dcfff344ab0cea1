"""A comparison for a person to read: a table for each kind of metric, the best model first."""

import json
from collections.abc import Mapping, Sequence

import click

from whyrec.cli.output import Row, plain, show

SECTIONS = {
    "Ratings (lower is better)": ("rmse", "mae"),
    "Ranking, at 10": ("ndcg", "recall"),
    "NDCG by the user's earlier reviews": tuple(
        f"ndcg_{kind}" for kind in ("one_review", "no_review", "few_reviews", "many_reviews")
    ),
    "Variety of the lists": ("effective_items", "coverage", "distinct_lists", "top_item_share"),
    "Features (for div, lower is better)": ("acc", "div"),
    "Sentences": ("rouge_l", "bleu"),
    "Sentences: other overlaps": ("rouge_1", "rouge_2", "rouge_su4"),
    "Sentences: use of features": ("fmr", "fcr", "usr"),
}
SIGNIFICANCE = 0.05
LEGEND = f"""\
± is half the 95% interval. Each model has a paired test against the best other one:
* is the best at p < {SIGNIFICANCE}, = cannot be told apart, and no mark is worse or untested."""


def show_leaderboard(rows: Sequence[Row]) -> None:
    """`rows` are one comparison's in `leaderboard`, each metric's best first."""
    cells = {(row["model"], row["metric"]): row for row in rows}
    click.echo(f"Test rows as of {rows[0]['as_of']}. {_listed(rows[0]['protocol'])}")
    for title, metrics in SECTIONS.items():
        leading = [row for row in rows if row["metric"] == metrics[0]]
        _section(title, [_line(row, metrics, cells) for row in leading])
    timed = [row for row in rows if row["metric"] == "training_seconds" and not row["error"]]
    _section("Training", list(map(_training, timed)))
    click.echo(f"\n{LEGEND}")
    for row in rows:
        if row["error"]:
            click.echo(f"Left out: {row['model']}. {plain(row['error'])}")


def _section(title: str, lines: Sequence[Row]) -> None:
    if lines:
        click.secho(f"\n{title}", bold=True)
        show(lines, as_json=False)


def _line(row: Row, metrics: Sequence[str], cells: Mapping[tuple[str, str], Row]) -> Row:
    line = {"model": row["model"]} | {m: _cell(cells.get((row["model"], m))) for m in metrics}
    if row["p_value"] is None:
        return line
    gap = _number(row, row["gap"], row["gap_low"], row["gap_high"], sign="+")
    return line | {f"{row['metric']} gap": gap, "to": row["rival"], "p": f"{row['p_value']:.3f}"}


def _cell(row: Row | None) -> str:
    if row is None:
        return ""
    text = _number(row, row["value"], row["low"], row["high"])
    if row["p_value"] is None:
        return text
    if row["p_value"] >= SIGNIFICANCE:
        return f"{text} ="
    return f"{text} *" if row["place"] == 1 else text


def _number(row: Row, value: float, low: float | None, high: float | None, sign: str = "") -> str:
    digits = 2 if row["metric"].startswith(("rouge", "bleu")) else 4  # those are percentages
    digits = 0 if row["metric"] in ("effective_items", "distinct_lists") else digits
    margin = "" if low is None or high is None else f" ±{(high - low) / 2:.{digits}f}"
    return f"{value:{sign}.{digits}f}{margin}"


def _training(row: Row) -> Row:
    splits = row["splits"]
    return {
        "model": row["model"],
        "seconds a fit": f"{row['value']:.2f}",
        "trials": ", ".join(str(split["trials"]) for split in splits),
        "best settings" + " on the first split" * (len(splits) > 1): _listed(splits[0]["tuned"]),
    }


def _listed(settings: str) -> str:
    pairs = json.loads(settings).items()
    return " ".join(f"{key}={json.dumps(value)}" for key, value in pairs if value is not None)
