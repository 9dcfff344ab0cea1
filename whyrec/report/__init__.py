"""A dataset in depth, as one HTML page that needs no network and runs no script."""

from datetime import UTC, datetime
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from whyrec import tables
from whyrec.errors import WhyrecError
from whyrec.jobs.shared.coverage import coverage
from whyrec.report import contexts, quality, results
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


def render(settings: Settings) -> str:
    warehouse = Warehouse.of(settings)
    if not any(map(warehouse.exists, tables.TABLES.values())):
        raise WhyrecError(f"There is nothing in {warehouse.root} yet. Start with `whyrec run`.")
    environment = Environment(
        loader=PackageLoader(__name__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"commas": "{:,}".format, "percent": "{:.1%}".format, "clip": _clip}
    return environment.get_template("page.html").render(
        dataset=settings.dataset,
        made_at=datetime.now(UTC),
        reviews=quality.reviews(warehouse),
        coverage=coverage(warehouse),
        files=quality.files(warehouse),
        rejects=quality.rejects(warehouse),
        contexts=contexts.features(warehouse, settings),
        leaderboard=results.leaderboard(warehouse),
        promotions=results.promotions(warehouse),
        samples=results.samples(warehouse, settings.models),
    )


def _clip(text: object, length: int = 240) -> str:
    """A dump's text may be of any length."""
    whole = "" if text is None else str(text)
    return whole if len(whole) <= length else f"{whole[: length - 1]}…"
