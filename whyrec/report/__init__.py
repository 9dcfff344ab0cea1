"""The page that a team opens each morning: one HTML file that needs no network and no script."""

from datetime import UTC, datetime
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from whyrec import tables
from whyrec.errors import WhyrecError
from whyrec.jobs.shared.coverage import coverage
from whyrec.report import contexts, health, items, outcomes, quality, records, results, wording
from whyrec.settings import Settings
from whyrec.storage.locks import lock
from whyrec.storage.warehouse import Warehouse


def write_report(settings: Settings) -> Path:
    """Replace the dataset's page in one step, so that a reader never gets half of it."""
    page, path = render(settings), settings.home / "reports" / f"{settings.dataset}.html"
    path.parent.mkdir(parents=True, exist_ok=True)
    with lock(settings, "report"):
        (partial := path.with_suffix(".partial")).write_text(page, "utf-8")
        return partial.replace(path)


def render(settings: Settings, now: datetime | None = None) -> str:
    warehouse, now = Warehouse.of(settings), now or datetime.now(UTC)
    if not any(map(warehouse.exists, tables.TABLES.values())):
        raise WhyrecError(f"There is nothing in {warehouse.root} yet. Start with `whyrec run`.")
    template, changes = _environment().get_template("page.html"), items.changes(warehouse)
    return template.render(
        dataset=settings.dataset,
        made_at=now,
        checks=health.checks(warehouse, settings, now),
        account=records.account(warehouse),
        rejects=records.rejects(warehouse),
        charts=outcomes.charts(warehouse),
        changes=changes,
        stories=items.stories(warehouse, settings.score.rules, changes or []),
        samples=results.samples(warehouse, settings.models),
        contexts=contexts.features(warehouse, settings),
        leaderboard=results.leaderboard(warehouse),
        promotions=results.promotions(warehouse),
        reviews=quality.reviews(warehouse),
        coverage=coverage(warehouse),
    )


def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__name__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"commas": "{:,}".format, "percent": "{:.1%}".format}
    environment.filters |= {"clip": wording.clip, "counted": wording.counted, "tail": wording.tail}
    return environment
