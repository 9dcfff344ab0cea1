"""How many reviews gave opinions and why the others did not, in words for a person."""

from pathlib import Path

from whyrec.storage.warehouse import Warehouse
from whyrec.tables import DOCUMENTS, MENTIONS, REVIEWS

SAMPLE = 200
POOR = 0.25
"""A file is named where under this share of its texts gave an opinion."""
MOST_FILES = 5

_READ = """
    SELECT review_id, source_file, first_sentence > 0 AS has_text, found IS NOT NULL AS has_opinion
    FROM reviews
    JOIN (SELECT review_id AS known, first_sentence FROM documents) ON known = review_id
    LEFT JOIN (SELECT DISTINCT review_id AS found FROM mentions) ON found = review_id
"""
_BY_FILE = f"""
    SELECT source_file, count(*) AS reviews, count(*) FILTER (WHERE has_opinion) AS understood,
        count(*) FILTER (WHERE has_text AND NOT has_opinion) AS silent,
        array_slice(
            array_agg(review_id ORDER BY review_id) FILTER (WHERE has_text AND NOT has_opinion),
            1, {SAMPLE}
        ) AS sample
    FROM ({_READ}) GROUP BY source_file ORDER BY silent DESC, source_file
"""


def coverage(warehouse: Warehouse) -> list[str]:
    """A sentence on the whole dataset, then one on each file that could hardly be read."""
    if not all(map(warehouse.exists, (REVIEWS, DOCUMENTS, MENTIONS))):
        return []
    files = warehouse.query(_BY_FILE).to_pylist()
    reviews, understood, silent = (
        sum(file[name] for file in files) for name in ("reviews", "understood", "silent")
    )
    whole = (
        f"Opinions were found in {understood:,} of {reviews:,} reviews. "
        f"{reviews - understood - silent:,} have no text, and {silent:,} have text but gave none."
    )
    poor = [f for f in files if f["understood"] < POOR * (f["understood"] + f["silent"])]
    return [whole] + [
        f"{Path(file['source_file']).name}: {file['silent']:,} of {file['reviews']:,} reviews "
        f"could not be read. {_cause(warehouse, file['sample'])}"
        for file in poor[:MOST_FILES]
    ]


def _cause(warehouse: Warehouse, sample: list[str]) -> str:
    from whyrec.jobs.text.mentions import in_english  # it imports PyTorch

    texts = warehouse.read(REVIEWS, ["text"], review_id=sample)["text"].drop_null().to_pylist()
    if 2 * (foreign := len(texts) - sum(map(in_english, texts))) > len(texts):
        return (
            f"{foreign} of {len(texts)} sampled are not in English, the only language that is read."
        )
    return "They name no feature with an opinion. Check that ingest took the right column as text."
