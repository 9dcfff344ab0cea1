"""From what a user typed to a folder or a database. No message here repeats a URL."""

import os
import re
from pathlib import Path

from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from whyrec.errors import WhyrecError, unknown
from whyrec.jobs.export.folder import Folder
from whyrec.jobs.export.formats import WRITERS
from whyrec.jobs.export.postgres import Postgres
from whyrec.jobs.export.sqlite import Sqlite
from whyrec.settings import Settings

type Target = Folder | Postgres | Sqlite

# Loose, or a mistyped URL would become a folder with a password in its name.
_MEANT_AS_URL = re.compile(r"^\s*[\w+]+:|://|:.*@|\bpassword=")
_STRAY_AT = re.compile(r"(@|password=).*@")  # the password's end would pass for the host
_FORMS = (
    "Export to a local folder, to sqlite:///FILE or to postgresql://USER:PASSWORD@HOST/DATABASE, "
    "with any other @ written as %40."
)


def targets_of(
    settings: Settings, given: str | os.PathLike[str] | None, format: str | None
) -> list[Target]:
    """A `given` path is relative to the current folder, and a setting's to the workspace."""
    if (format := format or settings.export.format) not in WRITERS:
        raise unknown("format", format, WRITERS)
    if given is not None:
        return [_target(os.fspath(given), Path.cwd(), settings.dataset, format)]
    if not settings.export.targets:
        raise WhyrecError(
            "Name a folder or a database URL, or set `export.targets` in whyrec.toml."
        )
    places = dict.fromkeys(settings.export.targets)
    return [_target(place, settings.home, settings.dataset, format) for place in places]


def _target(place: str, base: Path, dataset: str, format: str) -> Target:
    if not (place := place.replace("{dataset}", dataset)):
        raise WhyrecError(f"A target is empty. {_FORMS}")
    if not _MEANT_AS_URL.search(place):
        return Folder(_absolute(place, base), dataset, format)
    url = _parsed(place)
    match url.get_backend_name():
        case "postgresql" | "postgres" if not _STRAY_AT.search(place):
            return Postgres(url, dataset)
        case "sqlite" if url.database and url.database != ":memory:" and not url.host:
            return Sqlite(_absolute(url.database, base), dataset)
    raise WhyrecError(f"The {url.get_backend_name()} URL cannot be used. {_FORMS}")


def _parsed(place: str) -> URL:
    try:
        return make_url(place)
    except ArgumentError, ValueError:
        raise WhyrecError(f"A target is no valid URL. {_FORMS}") from None


def _absolute(path: str, base: Path) -> Path:
    return (base / Path(path).expanduser()).resolve()
