"""Helpers for the tests of ingest: small dumps, and parsing without Spark."""

import io
import json
import zipfile
from dataclasses import dataclass
from datetime import date

from whyrec.jobs.ingest.parsing import inputs
from whyrec.jobs.ingest.parsing.forgotten import Forgotten, user_hash
from whyrec.jobs.ingest.parsing.ids import Form
from whyrec.jobs.ingest.parsing.pieces import Parser
from whyrec.jobs.ingest.parsing.rows import ITEM, REJECT, REVIEW
from whyrec.jobs.ingest.parsing.summary import Summary
from whyrec.settings import IngestSettings

TODAY = date(2025, 6, 1)
COLUMNS = {"review": REVIEW, "item": ITEM, "mention": ITEM, "reject": REJECT}


@dataclass
class Parsed:
    summary: Summary
    reviews: list
    items: list
    mentions: list
    rejects: list
    forms: list
    settings: IngestSettings

    @property
    def refusal(self):
        return self.summary.refusal(self.settings) or ""


def parse(path, today=TODAY, cores=1, forgotten=(), s3=None, **settings):
    hashes = Forgotten(frozenset(map(user_hash, forgotten)))
    settings = IngestSettings.parse(settings)
    summary, rows, forms = Summary(), {kind: [] for kind in COLUMNS}, []
    tasks = inputs.plan(inputs.find([str(path)], s3), cores, settings.encoding)
    for piece in sorted((piece for task in tasks for piece in task), key=lambda p: p.start):
        for batch in Parser(piece, settings, today, hashes):
            for row in batch.to_pylist(maps_as_pydicts="strict"):
                if row["kind"] == "summary":
                    summary.add(row["record"])
                else:
                    rows[row["kind"]].append({name: row[name] for name in COLUMNS[row["kind"]]})
                if row["kind"] == "review":
                    forms.append(Form(*(row[name] for name in Form._fields)))
    return Parsed(summary, *rows.values(), forms, settings)


def parse_content(folder, content, name="dump", **options):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return parse(folder / name, **options)


def zipped(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def yelp(number, **changes):
    """A review in Yelp's layout."""
    return {
        "review_id": f"r{number}",
        "user_id": f"u{number}",
        "business_id": f"b{number % 7}",
        "stars": 4,
        "text": "Good soup.",
        "date": "2020-01-15",
    } | changes
